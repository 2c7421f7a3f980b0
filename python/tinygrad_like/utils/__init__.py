"""Utilities around training; `utils.data` turns data sets into batches."""

from tinygrad_like.utils import data

__all__ = ["data"]
