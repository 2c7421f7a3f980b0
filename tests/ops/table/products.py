"""Matrix products and their relatives."""

from dataclasses import replace

import numpy as np

from ops.record import FLOATS, WIDENED, Op, T, Temporaries
from ops.sampling import WIDE_SIZES, Call, Domain, Scale
from tinygrad_like import ShapeError

MULTIPLIABLE = (*FLOATS, "int64", "int32", "int16", "int8")
ENTRIES = Domain(-1.2, 1.5)
# (rows, inner, columns): ragged tiles, a long inner dimension, and thin results
LARGE_PRODUCTS = (
    *[(131, 257, 193), (301, 67, 259), (128, 256, 128), (67, 1031, 70), (5, 9001, 3)],
    *[(1, 1201, 301), (301, 1201, 1), (3001, 3, 17), (2, 35, 3001), (257, 1, 263), (32, 784, 10)],
    *[(50, 601, 2100), (1301, 520, 130)],
)
CONVERTED = [WIDENED, Temporaries(2.25, "integers are multiplied in int64", MULTIPLIABLE[-3:])]
ARRANGED = [WIDENED, Temporaries(1.25, "an operand is copied if its axes do not form a matrix")]


def sizes(s):
    if s.scale is Scale.LARGE:
        return s.pick(*LARGE_PRODUCTS)
    return [s.size((1, 2, 3, 5, 6, 10, 12, 13, 48, *WIDE_SIZES[:-2]), least=0) for _ in range(3)]


def batch_size(s):
    return s.size((1, 2, 3), (2,), least=0)


def factors(s, *specs):
    """Operands whose shapes are spelled with the letters b (batch), m, k and n."""
    size = dict(zip("mkn", sizes(s), strict=True), b=batch_size(s))
    return [s.tensor([size[letter] for letter in spec], ENTRIES) for spec in specs]


def product(id, reference, *specs, wrong, **options):
    errors = [(ShapeError, Call(*[T(*shape) for shape in shapes])) for shapes in wrong]
    return Op(id, reference, lambda s: Call(*factors(s, *specs)), MULTIPLIABLE, errors, **options)


def matmul_inputs(s):
    m, k, n = sizes(s)
    batch = tuple(batch_size(s) for _ in range(s.integer(0, 2)))
    left = s.pick((*batch, m, k), (*s.broadcastable(batch), m, k), (m, k), (k,))
    right = s.pick((*batch, k, n), (*s.broadcastable(batch), k, n), (k, n), (k,))
    return Call(s.tensor(left, ENTRIES), s.tensor(right, ENTRIES))


def added_product(id, *specs):
    def inputs(s):
        a, b = factors(s, *specs)
        addend = s.tensor(s.broadcastable((*a.shape[:-1], b.shape[-1])))
        return Call(addend, a, b, **s.pick({}, {"beta": 0.5, "alpha": -2}))

    def reference(c, a, b, beta=1, alpha=1):
        return beta * c + alpha * (a @ b)

    scaled = Temporaries(0.5, "the gradient times alpha and times beta", forward=False)
    return Op(id, reference, inputs, memory=[WIDENED, scaled])


def linear(x, weight, bias):
    return x @ weight.T + (0 if bias is None else bias)


def linear_inputs(s):
    x, weight, bias = factors(s, s.pick("mk", "bmk", "k", "mk"), "nk", "n")
    return Call(x, weight, s.maybe(bias))


EQUATIONS = (
    *["mk,kn->mn", "mk,kn", "bmk,bkn->bmn", "bmk,bnk->bnm", "mk,mk->m", "mk,mk->", "m,n->nm"],
    *["mk->km", "mk->", "bmk->kb", "bb->b", "bb", "bbk->kb", "mk,k,kn->mn", "mk,bn->bm", "nk,km"],
)


def einsum_inputs(s):
    equation = s.pick(*EQUATIONS)
    operands = factors(s, *equation.partition("->")[0].split(","))
    if "bb" not in equation and "->b" in equation and "bn->" not in equation and s.flag():
        equation = equation.replace("b", "...")
    return Call(equation, *operands)


def tensordot_inputs(s):
    specs, dims = s.pick(
        (("mk", "kn"), 1), (("mbk", "bkn"), 2), (("m", "n"), 0), (("kmb", "bnk"), ([0, -1], [2, 0]))
    )
    return Call(*factors(s, *specs), dims)


def cdist(a, b, p):
    return np.linalg.norm(a[..., :, None, :] - b[..., None, :, :], p, axis=-1)


def cdist_inputs(s):
    batch = s.pick((), (2,))
    m, n, k = s.size((7, 33), (70,), least=0), s.size((9, 30), (67,)), s.size((3, 17))
    a, b = s.tensor((*batch, m, k)), s.tensor((*s.broadcastable(batch), n, k), Domain(-3, 3))
    return Call(a, b, p=s.pick(2.0, 2.0, 1.0, 3.0, np.inf))


OPS = [
    Op(
        "matmul",
        np.matmul,
        matmul_inputs,
        MULTIPLIABLE,
        [
            (ShapeError, Call(T(*a), T(*b)))
            for a, b in [((2, 3), (4, 2)), ((), (2,)), ((2, 1, 1), (3, 1, 1))]
        ],
        effort=6,
        memory=CONVERTED,
    ),
    product(
        "mm",
        np.matmul,
        "mk",
        "kn",
        wrong=[[(2, 3), (2, 3)], [(3,), (3, 2)]],
        effort=8,
        memory=CONVERTED,
    ),
    product(
        "bmm",
        np.matmul,
        "bmk",
        "bkn",
        wrong=[[(2, 2, 2), (3, 2, 2)], [(2, 2), (2, 2)]],
        effort=2,
        memory=CONVERTED,
    ),
    product(
        "mv",
        np.matmul,
        "mk",
        "k",
        wrong=[[(2, 3), (2,)], [(2, 2), (2, 2)]],
        effort=2,
        memory=CONVERTED,
    ),
    product(
        "dot",
        np.dot,
        "k",
        "k",
        wrong=[[(2,), (3,)], [(2, 2), (2, 2)]],
        memory=[replace(WIDENED, forward=False)],
    ),
    product("outer", np.outer, "m", "n", wrong=[[(2, 2), (2,)]]),
    added_product("addmm", "mk", "kn"),
    added_product("baddbmm", "bmk", "bkn"),
    Op(
        "linear",
        linear,
        linear_inputs,
        FLOATS,
        [(ShapeError, Call(T(2, 3), T(4, 2), None)), (ShapeError, Call(T(2, 3), T(4, 3), T(3)))],
        fused=True,
        effort=6,
        memory=[WIDENED],
    ),
    Op(
        "einsum",
        lambda *args: np.einsum(*args, optimize=True),
        einsum_inputs,
        FLOATS,
        [
            (ShapeError, Call("ij,jk", T(2, 3), T(4, 2))),
            (ValueError, Call("ij->k", T(2, 3))),
            (ValueError, Call("ij,jk", T(2, 3))),
            (ValueError, Call("ijk", T(2, 3))),
        ],
        view=None,
        effort=2,
        memory=ARRANGED,
    ),
    Op(
        "tensordot",
        np.tensordot,
        tensordot_inputs,
        FLOATS,
        [(ShapeError, Call(T(2, 3), T(2, 3), 1))],
        memory=ARRANGED,
    ),
    Op(
        "cdist",
        cdist,
        cdist_inputs,
        FLOATS[:2],
        [(ShapeError, Call(T(2, 3), T(2, 4)))],
        fused=True,
        memory=[Temporaries(14, "unless p is 2, the gaps of up to 131,072 pairs of values")],
    ),
]
