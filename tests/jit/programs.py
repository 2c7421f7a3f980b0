"""Writes random programs as Python source, so that a failure prints its own reproduction."""

import math
import re
from dataclasses import dataclass

import numpy as np

import tinygrad_like as tg
from jit.comparing import eager, snapshot
from jit.statements import FAMILIES, OPERANDS
from jit.world import World

SHAPES = {
    "small": [(5, 6), (4, 4), (7, 3, 4), (4, 6, 6), (6,), (4, 3, 6, 7)],
    "large": [
        *[
            (96, 96),
            (48, 1200),
            (96, 12, 24),
            (600, 96),
            (1031, 70),
            (256, 256),
            (130, 514),
            (9001, 8),
            (70_001,),
            (32, 128),
        ],
        *[(12, 64, 128), (23, 37, 90), (32, 9, 130), (16, 64, 64), (300, 6, 48), (6, 4, 50, 50)],
    ],
    "images": [(16, 3, 28, 28), (37, 8, 15, 17), (9, 32, 14, 14), (64, 1, 20, 20)],
}
SIZES = {"small": (3, 4, 6), "large": (10, 37, 64, 96, 130, 256), "images": (10, 16, 37)}
# For each call: what to add to the number of rows, and the two offsets.
CALLS = [(0, 0, 1), (0, 0, 1), (0, 1, 1), (0, 2, 0), (2, 2, 0), (0, 1, 2), (0, 0, 1)]
ENDINGS = [
    ["learn(loss)"],
    ["clear()", "learn(loss)"],
    ["clear()", "learn(loss)", "descend(0.01 * s)"],
    ["learn(loss)", "descend(0.01 * s)", "clear()"],
    ["learn(loss)", "optimize(0.01 * s)", "clear()"],
]
ERRORS = (ValueError, IndexError, RuntimeError)
TOLERANCE = {"float32": 2e-4, "float64": 1e-9}
MOST_ELEMENTS, LARGEST_VALUE = 400_000, 40


@dataclass
class Program:
    lines: list
    dtype: str
    rows: int
    gradients: str  # Where backward() is called: "inside" or "outside"; or "off".

    def __str__(self):
        header = f"{self.dtype}, n = {self.rows}, gradients {self.gradients}"
        return "\n".join([header, *self.lines])

    def observe(self, wrap):
        """Yields a snapshot after each call."""
        tg.manual_seed(0)
        world = World(self.dtype, self.gradients)
        function = wrap(world.define(self.lines))
        earlier = ()
        for world.call, (more_rows, i, j) in enumerate(CALLS):
            try:
                results = function(self.rows + more_rows, i, j, 0.3 + 0.1 * world.call)
                if self.gradients == "outside":
                    world.learn(world.score(*results))
                ending = [(x.stride(), x.requires_grad) for x in results]
            except ERRORS as error:
                results, ending = (), repr(error)
            yield snapshot([ending, results, earlier, world.visible()])
            earlier = results
            del world.seen[:-2], world.watched[:]

    def check(self):
        expected = list(self.observe(eager))
        for call, snapshots in enumerate(zip(self.observe(tg.jit), expected, strict=True)):
            if any(isinstance(x, np.ndarray) and not (abs(x) < 1e6).all() for x in snapshots[1]):
                return  # Its training has diverged, and now amplifies rounding.
            for item, (actual, wanted) in enumerate(zip(*snapshots, strict=True)):
                where = f"call {call}, item {item} of\n{self}"
                if isinstance(wanted, np.ndarray):
                    assert actual.shape == wanted.shape, where
                    error = np.abs(actual - wanted).max(initial=0)
                    allowed = TOLERANCE[self.dtype] * np.abs(wanted).max(initial=1)
                    assert error <= allowed, f"off by {error:.3g}, over {allowed:.3g}, in {where}"
                else:
                    assert actual == wanted, f"{actual}, not {wanted}, in {where}"


class Writer:
    """Adds one statement at a time, and keeps it if the program still runs with modest values."""

    def __init__(self, rng, scale, dtype):
        self.rng, self.scale, self.dtype = rng, scale, dtype
        self.rows, *rest = rng.choice(SHAPES[scale])
        source = rng.choice(["data", "data", "param", "state"])
        self.lines = [f"v0 = {source}(0, n, *{rest})" + rng.choice(["", " * s"])]
        self.gradients = rng.choice(["inside"] * 5 + ["off"] * 3 + ["outside"])
        self.shapes = self.shapes_after(self.lines)

    def shapes_after(self, lines):
        """The shape of each variable, or None if these lines are no good."""
        world = World(self.dtype, self.gradients)
        try:
            names = world.define([*lines, "return locals()"])(self.rows, 0, 1, 0.9)
            variables = {name: x for name, x in names.items() if re.fullmatch(r"v\d+", name)}
            if not variables or not all(map(self.is_modest, variables.values())):
                return None
            world.learn(world.score(*variables.values()))
        except (*ERRORS, TypeError, MemoryError):
            return None
        return {name: tuple(x.shape) for name, x in variables.items()}

    @staticmethod
    def is_modest(x):
        return 0 < x.numel() <= MOST_ELEMENTS and x.ndim <= 5 and x.abs().max() < LARGEST_VALUE

    def fill(self, template, a):
        rng, shape = self.rng, self.shapes[a]
        same = [name for name, other in self.shapes.items() if other == shape]
        fitting = [name for name, other in self.shapes.items() if broadcasts(other, shape)]

        def operand():
            return rng.choice(fitting) if rng.random() < 0.5 else self.fill(rng.choice(OPERANDS), a)

        words = {
            "v": lambda: f"v{len(self.lines)}",
            "A": lambda: a,
            "B": operand,
            "C": operand,
            "SAME": lambda: rng.choice(same),
            "SHARP": lambda: a if self.dtype == "float64" else f"(data(3, *{a}.shape) * 2)",
            "DIM": lambda: rng.randrange(max(len(shape), 1)),
            "KEEP": lambda: rng.random() < 0.6,
            "M": lambda: rng.choice(SIZES[self.scale]),
            "ID": lambda: rng.randrange(2),
            "ID2": lambda: rng.randrange(1, 3),
        }
        for word, choose in words.items():
            if re.search(rf"\b{word}\b", template):
                template = re.sub(rf"\b{word}\b", str(choose()), template)
        return template

    def add(self, template):
        names = sorted(self.shapes, key=lambda name: int(name[1:]))
        a = names[-1] if self.rng.random() < 0.65 else self.rng.choice(names)
        if self.could_be_huge(template, self.shapes[a]):
            return
        line = self.fill(template, a)
        if shapes := self.shapes_after([*self.lines, line]):
            self.lines.append(line)
            self.shapes = shapes

    def could_be_huge(self, template, shape):
        """Whether a product in this statement might be too large even to try."""
        rows, columns = (1, 1, *shape)[-2:]
        growths = {
            r"@ \w+\.mT|attention": rows / columns,
            r"\.mT @": columns / rows,
            r"\bM\b": max(SIZES[self.scale]) / min(rows, columns),
        }
        growth = max((g for form, g in growths.items() if re.search(form, template)), default=1)
        return math.prod(shape) * growth > 8 * MOST_ELEMENTS

    def finish(self):
        text = "\n".join(self.lines)
        defined = {re.match(r"\w*", line)[0]: line for line in self.lines}
        unused = [v for v in self.shapes if text.count(v) == defined.get(v, "").count(v)]
        scored = [v for v in unused if self.rng.random() < 0.85] or list(self.shapes)[-1:]
        returned = [v for v in self.shapes if self.rng.random() < 0.12]
        if self.gradients == "inside":
            ending = [f"loss = score({', '.join(scored)})", *self.rng.choice(ENDINGS)]
            returned.append("loss")
        else:
            ending, returned = [], returned + scored
        lines = [*self.lines, *ending, f"return [{', '.join(returned)}]"]
        return Program(lines, self.dtype, self.rows, self.gradients)


def broadcasts(shape, target):
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(size in (1, full) for size, full in pairs)


def random_program(rng, scale, families=tuple(FAMILIES)):
    writer = Writer(rng, scale, rng.choice(list(TOLERANCE)))
    length = rng.randint(3, 14)
    for _ in range(4 * length):
        if len(writer.lines) < length:
            writer.add(rng.choice(FAMILIES[rng.choice(families)]))
    return writer.finish()
