"""Plans a function with a few passes, checks it against eager, and reads the plan."""

import re
from dataclasses import dataclass

import tinygrad_like as tg
from jit.comparing import assert_like_eager, only_passes

# Large enough for every pass.
ROWS, COLUMNS = 384, 130
MATRIX, WEIGHT, ROW = (ROWS, COLUMNS), (COLUMNS, COLUMNS), (COLUMNS,)


@dataclass
class Line:
    outputs: list
    kernel: str
    steps: list  # Of its elementwise program.
    inputs: list
    in_stage: bool


def parse(plan):
    pattern = r"^( *)(.*) = (\w+)(?:\((.*?)\))? (.*)$"
    buffers = re.compile(r"\b(?:in|out|t)\d+").findall
    return [
        Line(buffers(outputs), kernel, steps.split(), buffers(inputs), bool(indent))
        for indent, outputs, kernel, steps, inputs in re.findall(pattern, plan, re.MULTILINE)
    ]


def planned(passes, function, *shapes):
    """The lines of the plan of `function` on random tensors of these shapes."""

    def scenario(jit):
        jitted = jit(function)
        for _ in range(2):
            arguments = [tg.randn(shape) / shape[0] ** 0.25 for shape in shapes]
            yield jitted(*arguments), arguments

    with only_passes(passes):
        (jitted,) = assert_like_eager(scenario)
    assert jitted.hits
    return parse(jitted.plan())


def kernels(lines):
    return [line.kernel for line in lines]


def steps(lines):
    return [" ".join(line.steps) for line in lines]


def gradient(function, x):
    """With respect to `x`, of a sum in which every element counts differently."""
    x = x.detach().requires_grad_()
    return tg.autograd.grad(function(x).sin().sum(), x)
