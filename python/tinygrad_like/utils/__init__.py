"""Utilities around training; `utils.data` turns data sets into batches."""

from tinygrad_like.utils import checkpoint, data, images

__all__ = ["checkpoint", "data", "images"]
