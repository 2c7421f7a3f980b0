"""What the checkpoint tests share."""

import io
import json

import numpy as np

import tinygrad_like as tg


def to_bytes(value):
    file = io.BytesIO()
    tg.save(value, file)
    return file.getvalue()


def from_bytes(data, **options):
    return tg.load(io.BytesIO(data), **options)


def round_trip(value):
    return from_bytes(to_bytes(value))


def raw_file(header, data=b""):
    """A safetensors file written without the library, so that it can be wrong."""
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return len(text).to_bytes(8, "little") + text + data


def exactly(value):
    """A description that is equal only for the same types, order and bits."""
    if isinstance(value, tg.Tensor):
        bits = value.detach().contiguous().reshape(-1).view(tg.uint8) if value.numel() else value
        detail = (value.dtype, tuple(value.shape), value.requires_grad, bits.tolist())
    elif isinstance(value, np.ndarray):
        detail = (value.dtype, value.shape, value.tobytes())
    elif isinstance(value, dict):
        detail = [(exactly(key), exactly(item)) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        detail = [exactly(item) for item in value]
    else:
        detail = value if isinstance(value, set | frozenset) else repr(value)
    return type(value), detail
