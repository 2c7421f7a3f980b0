"""Loading a state dict into a module's tensors: all of it, or none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._atomic import call_as_one


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict` could not pair up."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def _mismatch(key: str, tensor: Tensor, value: object, assign: bool) -> str | None:
    """Why `value` cannot be loaded into `tensor`, if it cannot."""
    if not isinstance(value, Tensor):
        return f'"{key}" is a {type(value).__name__}, not a tensor'
    if value.shape != tensor.shape:
        return (
            f'size mismatch for "{key}": {tuple(value.shape)} in the state dict, '
            f"{tuple(tensor.shape)} in the model"
        )
    if assign and tensor.requires_grad and not value.is_floating_point():
        return f'"{key}" is trained, so it cannot take the dtype {value.dtype.name}'
    if (
        assign
        and not tensor.is_leaf
        and (value.dtype, value.device) != (tensor.dtype, tensor.device)
    ):
        return f'"{key}" is part of a graph, so it keeps its dtype and device; detach() it first'
    if not assign and _C.is_read_only(tensor):
        return f'"{key}" is a read-only array in the model; register a clone() of it'
    strides = zip(tensor.shape, tensor.stride(), strict=True)
    if not assign and tensor.numel() and any(size > 1 and step == 0 for size, step in strides):
        return f'"{key}" is an expanded tensor in the model; register a clone() of it'
    return None


def load(
    owner: str, tensors: dict[str, Tensor], source: Mapping[str, Any], strict: bool, assign: bool
) -> IncompatibleKeys:
    """Check every entry of `source` against `tensors`, and only then write."""
    if not isinstance(source, Mapping):
        raise TypeError(
            f"load_state_dict: expected a dict such as model.state_dict(), "
            f"got {type(source).__name__}"
        )
    shared = [key for key in tensors if key in source]
    missing = [key for key in tensors if key not in source]
    unexpected = [key for key in source if key not in tensors]

    problems = [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in keys)
        for kind, keys in (("Missing", missing), ("Unexpected", unexpected))
        if strict and keys
    ]
    problems += filter(None, (_mismatch(key, tensors[key], source[key], assign) for key in shared))
    if problems:
        heading = f"load_state_dict: the state dict does not fit {owner}, which is unchanged:"
        raise RuntimeError("\n  ".join([heading, *problems]))

    result = IncompatibleKeys(missing, unexpected)
    if assign:
        call_as_one([(setattr, tensors[key], "data", source[key].detach()) for key in shared])
    else:
        _C.load_tensors([tensors[key] for key in shared], [source[key] for key in shared])
    return result
