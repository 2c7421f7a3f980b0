"""One record for every public op, a file for each family."""

from ops.table import (
    convolution,
    creation,
    elementwise,
    indexing,
    layers,
    products,
    reductions,
    shapes,
    sorting,
)

FAMILIES = (
    elementwise,
    reductions,
    sorting,
    products,
    shapes,
    indexing,
    creation,
    layers,
    convolution,
)
OPS = [op for family in FAMILIES for op in family.OPS]
DIFFERENTIABLE = [op for op in OPS if op.differentiable]
ELEMENTWISE = [op for op in OPS if op.arity]
