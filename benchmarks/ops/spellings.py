"""The source text of each case that its record cannot supply. See cases.py."""


def same(source):
    return source, source


def function(name, arguments, numpy=None):
    return f"tg.{name}({arguments})", f"np.{numpy or name}({arguments})"


def along(source, numpy=None, dims=(1, 0)):
    """The variants of a text in which {} is a dim."""
    names = {1: "rows", 0: "columns", "": "all"}
    return {names[dim]: (source.format(dim), numpy and numpy.format(dim)) for dim in dims}


def reduction(source, numpy=None):
    return along(source, numpy or source, (1, 0, ""))


def filled(name, fill=""):
    return {
        name: function(name, f"(r, c){fill}, dtype=dtype"),
        f"{name}_like": function(f"{name}_like", f"x{fill}"),
        f"new_{name}": (f"x.new_{name}((r, c){fill})", f"np.{name}((r, c){fill}, x.dtype)"),
    }


def windowed(nd, x, weight):
    return {
        f"conv{nd}": f"F.conv{nd}({x}, {weight}, gain, padding=1)",
        f"conv_transpose{nd}": f"F.conv_transpose{nd}({x}, {weight}, gain)",
        f"max_pool{nd}": f"F.max_pool{nd}({x}, 2)",
        f"max_pool{nd}_with_indices": f"F.max_pool{nd}({x}, 3, 2, return_indices=True)",
        f"avg_pool{nd}": f"F.avg_pool{nd}({x}, 2)",
        f"adaptive_avg_pool{nd}": f"F.adaptive_avg_pool{nd}({x}, 1)",
        f"adaptive_max_pool{nd}": f"F.adaptive_max_pool{nd}({x}, 3)",
    }


# For elementwise records whose reference is not NumPy's own function.
NUMPY_FORMULAS = {
    **{name: f"np.{name}(x)" for name in ("sign", "floor", "ceil", "trunc", "round")},
    "reciprocal": "1 / x",
    "rsqrt": "1 / np.sqrt(x)",
    "sigmoid": "1 / (1 + np.exp(-x))",
    "nan_to_num": "np.nan_to_num(x, True, 1.0, 2.0, -3.0)",
    "add/alpha": "x + 3 * y",
    "sub/alpha": "x - 3 * y",
    "div/floor": "x // y",
    "clamp/min": "np.maximum(x, 0.5)",
    "clamp/max": "np.minimum(x, 0.5)",
    "relu": "np.maximum(x, 0)",
}

OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "remainder": "%", "eq": "=="}
OPERATORS |= {"ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

ELEMENTWISE = {
    **{name: same(f"x {sign} y") for name, sign in OPERATORS.items()},
    **{f"{name}/number": same(f"x {sign} 3") for name, sign in OPERATORS.items()},
    **{f"{name}/reflected": same(f"7 {sign} x") for name, sign in OPERATORS.items()},
    "pow/reflected": same("2.5 ** x"),
    "remainder/reflected": ("tg.tensor(7) % x", "7 % x"),  # PyTorch has no gradient for 7 % x.
    "where": function("where", "mask, x, y"),
    "masked_fill": ("x.masked_fill(mask, 1)", "np.where(mask, 1, x)"),
    "masked_fill/tensor": ("x.masked_fill(mask, row[0])", "np.where(mask, row[0], x)"),
    "gelu_tanh": "F.gelu(x, approximate='tanh')",
    "squared_error": ("F.mse_loss(x, z, reduction='none')", "(x - z) ** 2"),
    "huber": "F.huber_loss(x, z, reduction='none')",
    "binary_cross_entropy": "F.binary_cross_entropy(x, chances, reduction='none')",
    "binary_cross_entropy_with_logits": (
        "F.binary_cross_entropy_with_logits(x, chances, reduction='none')"
    ),
}

REDUCTIONS = {
    **{name: reduction(f"x.{name}({{}})") for name in ("sum", "mean", "prod", "argmax", "argmin")},
    **{f"a{name}": along(f"x.a{name}({{}})", f"x.{name}({{}})") for name in ("max", "min")},
    **{
        f"{name}/dim": along(f"x.{name}({{}})", f"x.{name}({{0}}), x.arg{name}({{0}})")
        for name in ("max", "min")
    },
    "max": same("x.max()"),
    "min": same("x.min()"),
    "max/pair": ("tg.max(x, y)", "np.maximum(x, y)"),
    "min/pair": ("tg.min(x, y)", "np.minimum(x, y)"),
    "any": reduction("(x > 3.49).any({})"),
    "all": reduction("(x > -2.49).all({})"),
    "count_nonzero": function("count_nonzero", "sparse"),
    "var": along("x.var({})", "x.var({}, ddof=1)"),
    "var/biased": ("x.var(unbiased=False)", "x.var()"),
    "std": along("x.std({})", "x.std({}, ddof=1)"),
    "std/correction": ("x.std(correction=0.5)", "x.std(ddof=0.5)"),
    "var_mean": ("tg.var_mean(x, 1)", "x.var(1, ddof=1), x.mean(1)"),
    "std_mean": ("tg.std_mean(x, 0)", "x.std(0, ddof=1), x.mean(0)"),
    "norm": reduction("x.norm(2, {})", "np.linalg.norm(x, None, {})"),
    **{
        f"norm/{p}": (f"x.norm({p}, 1)", f"np.linalg.norm(x, {p}, 1)")
        for p in ("1", "3", "inf", "-inf")
    },
    "logsumexp": along("x.logsumexp({})"),
    "softmax": along("x.softmax({})"),
    "log_softmax": along("x.log_softmax({})"),
    "cumsum": along("x.cumsum({})", "x.cumsum({})"),
    "cumprod": along("x.cumprod({})", "x.cumprod({})"),
}

SORTING = {
    # NumPy's fastest sorts give the values or an unstable order; the others give both, stably.
    "sort": along("x.sort(dim={}, stable=True)", "np.take_along_axis(x, x.argsort({0}), {0})"),
    "argsort": {"rows": same("x.argsort(1)"), "all": same("flat.argsort()")},
    "topk": {
        "few": ("x.topk(3)", "np.argpartition(x, -3)[:, -3:]"),
        "half": "x.topk(c // 2)",
    },
    "kthvalue": ("x.kthvalue(c // 3)", "np.argpartition(x, c // 3)[:, c // 3]"),
    "median/dim": ("x.median(1)", "np.median(x, 1)"),
    "median": function("median", "x"),
    "quantile": function("quantile", "x, 0.3, 1"),
    "unique": {"few": function("unique", "sparse"), "many": function("unique", "flat")},
    "unique/dim": ("tg.unique(repeated, dim=0)", "np.unique(repeated, axis=0)"),
    "bincount": function("bincount", "classes"),
    "bincount/weights": function("bincount", "classes, flat"),
    "histc": ("tg.histc(x, 37, -2, 3)", "np.histogram(x, 37, (-2, 3))"),
    "nonzero": function("nonzero", "sparse", "argwhere"),
    "argwhere": function("argwhere", "sparse"),
    "nonzero/as_tuple": ("sparse.nonzero(as_tuple=True)", "sparse.nonzero()"),
    "where/indices": function("where", "mask"),
}

PRODUCTS = {
    "matmul": same("a @ b"),
    "mm": ("a.mm(b)", "a.dot(b)"),
    "bmm": ("stack.bmm(stack2)", "stack @ stack2"),
    "mv": ("x.mv(row)", "x @ row"),
    "dot": same("flat.dot(flat2)"),
    "outer": function("outer", "column, row"),
    "addmm": ("tg.addmm(bias, a, b)", "a @ b + bias"),
    "baddbmm": ("tg.baddbmm(stack2, stack, stack2)", "stack @ stack2 + stack2"),
    "linear": ("F.linear(a, b, bias)", "a @ b.T + bias"),
    "einsum": {
        "product": function("einsum", "'bij,bkj->bik', stack, stack2"),
        "rows": function("einsum", "'ij,ij->i', x, z"),
    },
    "tensordot": function("tensordot", "a, b, 1"),
    "cdist": "tg.cdist(a, b)",
}

SHAPES = {
    "view": ("flat.view(r, c)", "flat.reshape(r, c)"),
    "reshape": same("x.reshape(c, r)"),
    "view_as": ("flat.view_as(out)", "flat.reshape(out.shape)"),
    "reshape_as": ("flat.reshape_as(out)", "flat.reshape(out.shape)"),
    "expand": ("row.expand(r, c)", "np.broadcast_to(row, (r, c))"),
    "broadcast_to": function("broadcast_to", "row, (r, c)"),
    "expand_as": ("row.expand_as(out)", "np.broadcast_to(row, out.shape)"),
    "flatten": ("x.flatten()", "x.ravel()"),
    "ravel": same("x.ravel()"),
    "unflatten": ("flat.unflatten(0, (r, c))", "flat.reshape(r, c)"),
    "squeeze": same("x.squeeze()"),
    "unsqueeze": ("x.unsqueeze(1)", "x[:, None]"),
    "permute": ("img.permute(0, 2, 3, 1)", "img.transpose(0, 2, 3, 1)"),
    "transpose": ("x.transpose(0, 1)", "x.swapaxes(0, 1)"),
    "t": ("x.t()", "x.transpose()"),
    "t/T": same("x.T"),
    "t/mT": same("x.mT"),
    "movedim": function("movedim", "img, 1, 3", "moveaxis"),
    "narrow": ("x.narrow(1, 1, 3)", "x[:, 1:4]"),
    "select": ("x.select(1, 2)", "x[:, 2]"),
    "diagonal": same("x.diagonal()"),
    "unfold": ("x.unfold(1, 3, 2)", "np.lib.stride_tricks.sliding_window_view(x, 3, 1)[:, ::2]"),
    "split": ("x.split([2, c - 2], 1)", "np.split(x, [2], 1)"),
    "chunk": ("x.chunk(3, 1)", "np.array_split(x, 3, 1)"),
    "unbind": ("x.unbind()", "tuple(x)"),
    "contiguous": ("x.contiguous()", "np.ascontiguousarray(x)"),
    "detach": ("x.detach()", "x.view()"),
    "to": {
        name: (f"x.to(tg.{name})", f"x.astype(np.{name}, copy=False)")
        for name in ("float64", "float16", "int32")
    },
    "clone": ("x.clone()", "x.copy('K')"),
    "cat": along("tg.cat([x, z], {})", "np.concatenate([x, z], {})"),
    "stack": {"first": function("stack", "[x, z]"), "last": function("stack", "[x, z], 2")},
    "hstack": function("hstack", "[x, z]"),
    "vstack": function("vstack", "[x, z]"),
    "flip": along("x.flip({})", "np.flip(x, {}).copy()"),
    "roll": along("x.roll(2, {})", "np.roll(x, 2, {})"),
    "repeat": ("x.repeat(2, 2)", "np.tile(x, (2, 2))"),
    "tile": function("tile", "row, (r, 1)"),
    "repeat_interleave": {
        "number": ("x.repeat_interleave(2, 1)", "x.repeat(2, 1)"),
        "counts": ("x.repeat_interleave(counts, 0)", "x.repeat(counts, 0)"),
    },
    "tril": function("tril", "x"),
    "triu": function("triu", "x, 1"),
    "diag": function("diag", "row"),
    "diag_embed": function("diag_embed", "row", "diag"),
    "trace": same("x.trace()"),
    "pad": ("F.pad(x, (1, 2, 2, 1))", "np.pad(x, ((2, 1), (1, 2)))"),
    "pad/edges": (
        "F.pad(img, (1, 1, 1, 1), 'reflect')",
        "np.pad(img, ((0, 0), (0, 0), (1, 1), (1, 1)), 'reflect')",
    ),
    "diff": function("diff", "x"),
    "broadcast_tensors": function("broadcast_tensors", "x, row", "broadcast_arrays"),
    "meshgrid": (
        "tg.meshgrid(column, row, indexing='ij')",
        "np.meshgrid(column, row, indexing='ij', copy=False)",
    ),
}

INDEXING = {
    "gather": {
        "rows": ("x.gather(1, across)", "np.take_along_axis(x, across, 1)"),
        "columns": ("x.gather(0, down)", "np.take_along_axis(x, down, 0)"),
    },
    "scatter": ("x.scatter(1, order, z)", "np.put_along_axis(x.copy(), order, z, 1)"),
    "scatter/number": ("x.scatter(1, order, 1)", "np.put_along_axis(x.copy(), order, 1, 1)"),
    "scatter_add": {"rows": "x.scatter_add(1, across, z)", "columns": "x.scatter_add(0, down, z)"},
    "index_select": {
        "rows": ("x.index_select(0, rows)", "x.take(rows, 0)"),
        "columns": ("x.index_select(1, columns)", "x.take(columns, 1)"),
    },
    "index_add": ("x.index_add(0, rows, z)", "np.add.at(x.copy(), rows, z)"),
    "index_copy": ("x.index_copy(0, shuffled, z)", "x.copy()[shuffled] = z"),
    "index_fill": ("x.index_fill(0, rows, 1)", "x.copy()[rows] = 1"),
    "index_put": (
        "flat.index_put((places,), flat2, True)",
        "np.add.at(flat.copy(), places, flat2)",
    ),
    "take": same("flat.take(places)"),
    "take_along_dim": function("take_along_dim", "x, across, 1", "take_along_axis"),
    "masked_select": ("x.masked_select(mask)", "x[mask]"),
    "__getitem__": {
        "row": same("x[1]"),
        "slices": same("x[1:, ::2]"),
        "rows": same("x[rows]"),
        "pairs": same("x[rows, labels]"),
        "mask": same("x[mask]"),
    },
    "__setitem__": {
        "row": same("out[1] = row"),
        "slices": same("out[1:, ::2] = 1"),
        "rows": same("out[shuffled] = x"),
        "mask": same("out[mask] = 1"),
    },
    "embedding": ("F.embedding(rows, x)", "x.take(rows, 0)"),
    "one_hot": "F.one_hot(labels, c)",
    "copy_": ("out.copy_(x)", "out[...] = x"),
    "fill_": ("out.fill_(1)", "out.fill(1)"),
    "fill_diagonal_": ("out.fill_diagonal_(1)", "np.fill_diagonal(out, 1)"),
    "zero_": ("out.zero_()", "out.fill(0)"),
}

CREATION = {
    **filled("zeros"),
    **filled("ones"),
    **filled("full", ", 3"),
    **filled("empty"),
    "arange": function("arange", "r * c, dtype=dtype"),
    "arange/fractions": function("arange", "0, r * c, 0.7, dtype=dtype"),
    "linspace": function("linspace", "0, 1, r * c, dtype=dtype"),
    "logspace": function("logspace", "0, 1, r * c, dtype=dtype"),
    "eye": function("eye", "r, c, dtype=dtype"),
}

LAYERS = {
    "layer_norm": "F.layer_norm(x, (c,), row, shift)",
    "rms_norm": "F.rms_norm(x, (c,), row)",
    "group_norm": "F.group_norm(img, image[1] // 17 or 3, gain, offset)",
    "batch_norm": "F.batch_norm(img, None, None, gain, offset, training=True)",
    "batch_norm/statistics": "F.batch_norm(img, means, means.clone(), training=True)",
    "batch_norm_inference": "F.batch_norm(img, means, means, gain, offset)",
    "scaled_dot_product_attention": "F.scaled_dot_product_attention(q, k, v, is_causal=True)",
    "lstm": "lstm(stack)[0]",
    "cross_entropy": "F.cross_entropy(x, labels)",
    "mse_loss": ("F.mse_loss(x, z)", "((x - z) ** 2).mean()"),
    "pick_labels": "F.nll_loss(x, labels, reduction='none')",
    **windowed("1d", "signal", "taps"),
    **windowed("2d", "img", "filters"),
    **windowed("3d", "volume", "cubes"),
}

SPELLED = ELEMENTWISE | REDUCTIONS | SORTING | PRODUCTS | SHAPES | INDEXING | CREATION | LAYERS

# Ops that have no record, because they have no one right answer or are written in Python.
UNRECORDED = {
    "rand": ("tg.rand(r, c, dtype=dtype)", "rng.random((r, c), dtype)"),
    "randn": ("tg.randn(r, c, dtype=dtype)", "rng.standard_normal((r, c), dtype)"),
    "randint": ("tg.randint(0, 37, (r, c))", "rng.integers(0, 37, (r, c))"),
    "randperm": ("tg.randperm(r * c)", "rng.permutation(r * c)"),
    "normal": ("tg.normal(x, 2.0)", "rng.normal(x, 2.0)"),
    "bernoulli": ("tg.bernoulli(chances)", "rng.random((r, c), dtype) < chances"),
    "multinomial": {
        "one": "tg.multinomial(chances, 1)",
        "many": "tg.multinomial(chances, c, True)",
    },
    "dropout": "F.dropout(x, 0.1)",
    "uniform_": "out.uniform_(-1, 1)",
    "normal_": "out.normal_(0, 2)",
    "bernoulli_": "out.bernoulli_(0.3)",
    "random_": "out.random_(0, 37)",
    "exponential_": ("out.exponential_()", "rng.standard_exponential(dtype=dtype, out=out)"),
    "equal": function("equal", "out, out", "array_equal"),
    "allclose": function("allclose", "out, out"),
    **{
        f"linalg.{name}": function(f"linalg.{name}", arguments)
        for name, arguments in {
            **dict.fromkeys(("inv", "det", "slogdet", "qr", "pinv"), "a"),
            **dict.fromkeys(("cholesky", "eigh"), "definite"),
            "solve": "a, b",
            "svd": "a, full_matrices=False",
        }.items()
    },
    "linalg.solve/batch": function("linalg.solve", "systems, systems"),
    "linalg.lstsq": function("linalg.lstsq", "a, b"),
    "linalg.solve_triangular": "tg.linalg.solve_triangular(definite, b, upper=False)",
}

# The ops that most programs spend their time in.
_EVERYDAY = """add sub mul div neg abs square sqrt exp log tanh sigmoid relu gelu silu pow/2 clamp
    maximum where masked_fill eq lt gt sum mean amax max max/dim argmax var std norm softmax
    log_softmax cumsum topk sort matmul linear bmm view reshape flatten transpose permute unsqueeze
    contiguous clone to cat stack gather index_select __getitem__ __setitem__ embedding copy_ fill_
    zeros ones arange rand randn dropout layer_norm batch_norm cross_entropy mse_loss conv2d
    max_pool2d avg_pool2d scaled_dot_product_attention add/number mul/number"""
EVERYDAY = _EVERYDAY.split()
