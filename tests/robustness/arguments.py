"""Writes calls as source text, with arguments that range from plausible to absurd.

Most arguments suit their parameter's name, or the first check would stop every call.
"""

import inspect
import math
import re
from fractions import Fraction

import numpy as np

import tinygrad_like as tg

FLOATS = ["float32"] * 4 + ["float64", "float16", "bfloat16"]
DTYPES = [*FLOATS, "int64", "int32", "int16", "int8", "uint8", "bool"]
EXTREME_INTEGERS = ["2**31 - 1", "2**31", "2**32", "2**40", "2**62", "2**63 - 1", "2**64"]
EXTREME_INTEGERS += ["-(2**31)", "-(2**62)", "-(2**63)", "-(2**63) + 1", "17", "-17", "65", "1000"]
REALS = ["0.0", "0.5", "1.0", "2.0", "-1.5", "1e-320", "1e30", "-1e308", "inf", "-inf", "nan"]
WORDS = """mean sum none batchmean constant reflect replicate circular zeros border same valid
    nearest linear bilinear bicubic area floor trunc tanh ij xy fro nuc reduced complete r L U cpu
    cuda cuda:99 left right amax amin prod max lower midpoint fan_in relu different ij,jk->ik ii
    ...i->i"""
ODD_SHAPES = [(), (0,), (1,), (0, 0), (2, 0, 3), (1,) * 16, (0, 2**40), (2**40, 0)]
ODD_SHAPES += [(0, 1, 2**31, 2**31), (2**40, 0, 0), (2**40, 1, 0, 1), (1, 1, 0, 0)]
JUNK = [
    *("None", "...", "True", "object()", "1j", "b'x'", "''", r"'\0'", r"'\ud800'", "'x' * 5000"),
    *("()", "[]", "[[]]", "{}", "{0: 1}", "{1}", "[None]", "[[1], [2, 3]]", "[1] * 17", "[0] * 99"),
    *("range(3)", "range(2**62)", "slice(1)", "iter([1])", "tg.Tensor", "int", "len", "tg.float32"),
    *("np.ones((2, 3))", "np.ones((1,) * 20)", "np.array(['a'])", "np.array([None])", "np.int8(1)"),
    *("np.uint64(2**64 - 1)", "np.longdouble(1)", "np.ones(2, complex)", "np.empty((0, 2**40))"),
    *("Fraction(1, 3)", "tg.Size([2, 3])", "tg.Generator()", "tg.nn.Linear(2, 2)", "Raises()"),
    *("holding_itself()", "nested(5000)", "emptied_while_read()", "tg.device('cpu')"),
]
FUNCTIONS = ["tg.sin", "tg.sum", "tg.matmul", "tg.sort", "tg.nonzero", "tg.Tensor.zero_"]
FUNCTIONS += ["lambda *xs: xs", "lambda *xs: None", "lambda *xs: (xs[0].sum(), xs[-1])"]
FUNCTIONS += ["lambda *xs: xs[0] * xs[-1]", "lambda *xs: xs[0][xs[-1].long()]"]


def tensor(shape, dtype="float32", values="small", layout="plain", requires_grad=False):
    """A tensor from a short description, so that a failing call can be pasted."""
    count = math.prod(shape)
    if count == 0:
        return tg.empty(shape, dtype=getattr(tg, dtype)).requires_grad_(requires_grad)
    floating = "float" in dtype
    extreme = [np.nan, np.inf, -np.inf, 1e30, 0] if floating else [2**63 - 1, -(2**63), 2**31, -9]
    pool = {"small": [1, 0, 2, 1, 0], "mixed": [3, -1, 2, 7, 0, -2, 1], "extreme": extreme}[values]
    x = tg.tensor(np.resize(np.array(pool), shape)).to(getattr(tg, dtype))
    if shape and layout == "transposed":
        x = x.transpose(0, -1).contiguous().transpose(0, -1)
    elif shape and layout == "gapped":
        x = x.repeat_interleave(2, -1)[..., 1::2]
    elif shape and layout == "expanded":
        x = x[:1].expand(shape)
    return x.requires_grad_() * 1 if requires_grad else x


class Raises:
    def fail(self, *arguments):
        raise LookupError("on purpose")

    __index__ = __float__ = __len__ = __iter__ = __bool__ = __array__ = __repr__ = fail


def holding_itself():
    items = []
    items.append(items)
    return items


def nested(depth):
    items = [1]
    for _ in range(depth):
        items = [items]
    return items


def emptied_while_read():
    class Empties:
        def __index__(self):
            items.clear()
            return 1

    items = [Empties(), *range(1000, 1003)]
    return items


def attribute(x, name, value):
    """Assigns an attribute, and then uses the tensor."""
    setattr(x, name, value)
    return x * 2, x.grad


def with_gradient(x):
    parameter = tg.nn.Parameter(x.detach())
    parameter.grad = x.detach().clone()
    return parameter


def take_step(stepper):
    return stepper.step(), stepper.step(), stepper.load_state_dict(stepper.state_dict())


def score_samples(distribution, *values):
    return [distribution.log_prob(x) for x in (distribution.sample((2,)), *values)]


_HELPERS = [tensor, Raises, Fraction, holding_itself, nested, emptied_while_read, attribute]
_HELPERS += [with_gradient, take_step, score_samples]
NAMESPACE = {"tg": tg, "np": np, "inf": math.inf, "nan": math.nan}
NAMESPACE |= {helper.__name__: helper for helper in _HELPERS}


class Writer:
    """Writes one call, whose tensors mostly agree in shape and dtype."""

    def __init__(self, rng, sizes):
        self.rng, self.pick = rng, rng.choice
        self.sizes = [self.pick(sizes), self.pick([*sizes, 2, 3])]
        self.base = tuple(self.pick(self.sizes) for _ in range(self.pick([0, 1, 2, 2, 2, 3, 4, 4])))
        if self.chance(0.12):
            self.base = self.pick(ODD_SHAPES)
        self.dtype = self.pick(self.pick([FLOATS, DTYPES]))

    def chance(self, probability):
        return self.rng.random() < probability

    def several(self, write, counts=(0, 1, 2, 2, 3, 4)):
        items = "".join(write() + ", " for _ in range(self.pick(counts)))
        return self.pick(["({})", "[{}]"]).format(items)

    def shape(self):
        if self.chance(0.6):
            return self.base
        cut = self.rng.randint(0, len(self.base))
        other = [self.base[:cut], self.base[cut:], self.base[1:2], self.base[::-1]]
        return self.pick(
            [*other, (*self.base[:cut], 1, *self.base[cut + 1 :]), self.pick(ODD_SHAPES)]
        )

    def tensor(self, dtype=None):
        dtype = self.pick(DTYPES) if self.chance(0.1) else dtype or self.dtype
        values = self.pick(["small", "small", "mixed", "extreme"])
        layout = self.pick(["plain", "plain", "transposed", "gapped", "expanded"])
        gradient = "float" in dtype and self.chance(0.5)
        return f"tensor({self.shape()}, {dtype!r}, {values!r}, {layout!r}, {gradient})"

    def integer(self):
        if self.chance(0.25):
            return self.pick(EXTREME_INTEGERS)
        return str(self.pick([0, 0, 1, 1, 1, 2, 3, -1, -1, -2, *self.sizes]))

    def integers(self):
        return self.several(self.integer) if self.chance(0.5) else self.integer()

    def number(self):
        return self.pick(REALS) if self.chance(0.6) else self.integer()

    def labels(self):
        return self.tensor("int64")

    def mask(self):
        return self.tensor("bool")

    def tensors(self):
        return self.several(self.tensor)

    def parameters(self):
        return self.several(lambda: f"with_gradient({self.tensor()})")

    def optimizer(self):
        return f"tg.optim.SGD({self.parameters()}, 0.1)"

    def dataset(self):
        return f"tg.utils.data.TensorDataset(*{self.tensors()})"

    def operand(self):
        return self.tensor() if self.chance(0.6) else self.number()

    def target(self):
        return self.pick([self.tensor, self.labels])()

    def flag(self):
        return self.pick(["True", "False"])

    def word(self):
        return repr(self.pick(WORDS.split()))

    def a_dtype(self):
        return "tg." + self.pick(DTYPES)

    def function(self):
        return f"({self.pick(FUNCTIONS)})"

    def a_slice(self):
        return "slice({}, {}, {})".format(*(self.pick(["None", self.integer()]) for _ in range(3)))

    def subscript(self):
        def item():
            plain = [
                self.integer,
                self.integers,
                self.a_slice,
                self.a_slice,
                self.labels,
                self.mask,
            ]
            return self.pick([*plain, lambda: "None", lambda: "...", self.flag, self.anything])()

        return f"tuple({self.several(item)})" if self.chance(0.7) else item()

    def anything(self):
        if self.chance(0.5):
            return self.pick(JUNK)
        kinds = [self.tensor, self.tensors, self.labels, self.integers, self.number, self.word]
        return self.pick([*kinds, lambda: self.several(self.anything, [1, 2])])()

    def suiting(self, parameter):
        if parameter.name == "num_workers":  # a thousand would really be started
            return self.pick(["0", "0", "0", "2", "-1", "2**31", "1.5", "None"])
        if self.chance(0.1):
            return self.anything()
        for pattern, write in BY_NAME:
            if pattern.fullmatch(parameter.name):
                return write(self)
        by_default = {bool: self.flag, int: self.integer, float: self.number, str: self.word}
        if type(parameter.default) in by_default:
            return by_default[type(parameter.default)]()
        annotation = str(parameter.annotation)
        if "Tensor" in annotation:
            return self.tensor()
        return self.integers() if "int" in annotation else self.operand()

    def call(self, name, function):
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:
            return f"{name}(*{self.several(self.anything, [0, 1, 1, 2])})"
        arguments, by_name = [], False
        for parameter in parameters:
            optional = parameter.default is not parameter.empty
            if parameter.kind is parameter.VAR_KEYWORD or self.chance(0.55 if optional else 0.01):
                by_name = True
            elif parameter.kind is parameter.VAR_POSITIONAL:
                one = {"tensors": self.tensor, "operands": self.tensor}.get(parameter.name)
                one = one or (self.anything if "arg" in parameter.name else self.integer)
                arguments.append("*" + self.several(one))
            elif by_name or parameter.kind is parameter.KEYWORD_ONLY:
                arguments.append(f"{parameter.name}={self.suiting(parameter)}")
            elif name.endswith("item__") and len(arguments) == 1:
                arguments.append(self.subscript())
            else:
                arguments.append(self.suiting(parameter))
        return f"{name}({', '.join(arguments)})"


BY_NAME = [
    (re.compile(names), write)
    for names, write in {
        r"self|input|tensor\d?|mat\d?|vec\d?|batch\d|src|weights?|bias|query|key": Writer.tensor,
        r"tensors|inputs|outputs|primals|tangents": Writer.tensors,
        r"params|parameters": Writer.parameters,
        r"optimizer": Writer.optimizer,
        r"dataset|data_source": Writer.dataset,
        r"index|indices|offsets": Writer.labels,
        r"target|repeats": Writer.target,
        r"mask|condition|attn_mask": Writer.mask,
        r"dim\d|axis\d|\w+_dim|k|n|m|start|length|steps|chunks|low|high|seed": Writer.integer,
        r"dims?|\w*sizes?\w*|\w*shape|stride|\w*pad(ding)?|dilation|shifts|reps": Writer.integers,
        r"source|destination|sections|argnums|\w+_dims": Writer.integers,
        r"dtype|type": Writer.a_dtype,
        r"device|equation|reduce|rounding_mode": Writer.word,
        r"func|fn|function|hook": Writer.function,
        r"generator": lambda _: "tg.Generator()",
    }.items()
]
