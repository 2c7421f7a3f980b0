"""How tensors print."""

import math
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor

_DEFAULTS = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80}
_PROFILES: dict[str | None, dict[str, Any]] = {
    None: {},
    "default": _DEFAULTS,
    "short": {**_DEFAULTS, "precision": 2, "edgeitems": 2},
    "full": {**_DEFAULTS, "threshold": math.inf},
}
_options: dict[str, Any] = {**_DEFAULTS, "sci_mode": None}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Sets the digits shown, the size above which only the edges are, and the line width.

    A `profile` sets all of them first. Every call sets `sci_mode`; None lets the values decide.
    """
    if profile not in _PROFILES:
        raise ValueError(
            f"set_printoptions: profile must be 'default', 'short' or 'full', got {profile!r}"
        )
    given = zip(_DEFAULTS, (precision, threshold, edgeitems, linewidth), strict=True)
    _options.update(_PROFILES[profile], sci_mode=sci_mode)
    _options.update({name: value for name, value in given if value is not None})


def _shown_part(values: Tensor) -> Tensor:
    """The elements that are printed, so that a huge tensor is never converted whole."""
    edge = _options["edgeitems"]
    for dim, size in enumerate(values.shape):
        if size > 2 * edge + 1:
            # One more than is shown, so that NumPy still writes "..." there.
            kept = [*range(edge), 0, *range(size - edge, size)]
            values = values.index_select(dim, _C.tensor(kept))
    return values


def _float_format(values: Tensor) -> str:
    """One format for all elements: whole numbers, fixed point or scientific."""
    sizes = values[values.isfinite() & (values != 0)].abs()
    smallest, largest = (sizes.min().item(), sizes.max().item()) if sizes.numel() else (1, 1)
    whole = _C.equal(sizes, sizes.floor())
    scientific = _options["sci_mode"]
    if scientific is None:
        scientific = largest > 1e8 or (not whole and (smallest < 1e-4 or largest > 1e4 * smallest))
    if scientific:
        return f".{_options['precision']}e"
    return "#.0f" if whole else f".{_options['precision']}f"


def tensor_repr(tensor: Tensor) -> str:
    """The values, then whatever about the tensor they do not show."""
    import numpy as np

    if levels := _C.batch_levels(tensor):
        return f"batched({_C.remove_batch(tensor.detach(), levels[0])!r})"
    summarised = tensor.numel() > _options["threshold"]
    values = (_shown_part(tensor.detach()) if summarised else tensor.detach()).cpu()
    formatter: Any = None
    if values.is_floating_point():
        values = values.double()
        spec = _float_format(values)
        width = max((len(format(x, spec)) for x in values.flatten().tolist()), default=0)
        formatter = {"float": lambda x: format(x, spec).rjust(width)}
    parts = [
        np.array2string(
            values.numpy(),
            max_line_width=_options["linewidth"],
            separator=", ",
            prefix="tensor(",
            formatter=formatter,
            threshold=0 if summarised else values.numel(),
            edgeitems=_options["edgeitems"],
        )
    ]
    implied = [_C.get_default_dtype()]
    if tensor.numel():
        implied += [_C.int64, _C.bool]
    elif tensor.ndim != 1:
        parts.append(f"size={tuple(tensor.shape)}")
    if tensor.is_cuda:
        parts.append(f"device='{tensor.device}'")
    if tensor.dtype not in implied:
        parts.append(f"dtype={tensor.dtype}")
    if tensor.grad_fn is not None:
        parts.append(f"grad_fn={tensor.grad_fn!r}")
    elif tensor.requires_grad:
        parts.append("requires_grad=True")
    return f"tensor({', '.join(parts)})"
