"""Whole Jacobians: one batched product with the rows of an identity matrix."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common import _tree
from tinygrad_like.func._gradients import AnyFunction, Argnums, named_like, record_chosen
from tinygrad_like.func._vmap import chunk_bounds, vmap

Linear = Callable[[Sequence[Tensor]], list[Tensor]]


def _matrix_of(linear: Linear, sources: list[Tensor], chunk_size: int | None) -> list[list[Tensor]]:
    """Block [i][j] has the shape of source i, then that of result j."""
    sizes = [source.numel() for source in sources]
    *starts, total = itertools.accumulate(sizes, initial=0)
    chunks = []
    for first, last in chunk_bounds(total, chunk_size):
        basis = []
        for source, start, size in zip(sources, starts, sizes, strict=True):
            rows = source.new_zeros(last - first, size)
            rows.diagonal(first - start).fill_(1)
            basis.append(rows.view(last - first, *source.shape))
        chunks.append(vmap(linear)(basis))
    results = chunks[0] if len(chunks) == 1 else [_C.cat(c) for c in zip(*chunks, strict=True)]
    return [
        [
            result[start : start + size].reshape(source.shape + result.shape[1:])
            for result in results
        ]
        for source, start, size in zip(sources, starts, sizes, strict=True)
    ]


def _jacobian(
    op: str, func: AnyFunction, argnums: Argnums, has_aux: bool, chunk_size: int | None
) -> AnyFunction:
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        recording, form = record_chosen(op, func, argnums, has_aux, args, kwargs)
        inputs, outputs = recording.inputs, recording.outputs
        if not inputs or not outputs:
            raise ValueError(f"{op}: the inputs and the outputs must each hold a tensor")
        if op == "jacrev":
            rows = _matrix_of(recording.pull_back, outputs, chunk_size)
        else:
            columns = _matrix_of(recording.push_forward(), inputs, chunk_size)
            rows = [
                [_rotated(column[i], x.ndim) for column, x in zip(columns, inputs, strict=True)]
                for i in range(len(outputs))
            ]
        found = _tree.with_leaves(recording.output, (_tree.with_leaves(form, row) for row in rows))
        return (found, recording.released(recording.aux)) if has_aux else found

    return named_like(func, jacobian)


def _rotated(block: Tensor, count: int) -> Tensor:
    return block.permute([*range(count, block.ndim), *range(count)])


def jacrev(
    func: AnyFunction, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> AnyFunction:
    """A function that gives `func`'s Jacobian, of shape `output.shape + input.shape`, by rows.

    It suits few outputs. `chunk_size` limits how many rows are worked on at once.
    """
    return _jacobian("jacrev", func, argnums, has_aux, chunk_size)


def jacfwd(
    func: AnyFunction, argnums: Argnums = 0, has_aux: bool = False, *, chunk_size: int | None = None
) -> AnyFunction:
    """The same as `jacrev`, by columns. It suits few inputs."""
    return _jacobian("jacfwd", func, argnums, has_aux, chunk_size)


def hessian(func: AnyFunction, argnums: Argnums = 0) -> AnyFunction:
    """A function that gives `func`'s second derivatives."""
    return jacrev(jacrev(func, argnums), argnums)
