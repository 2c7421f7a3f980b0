"""Gradient clipping, and batches of sequences that differ in length."""

from tinygrad_like.nn.utils import rnn
from tinygrad_like.nn.utils.clip_grad import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_", "rnn"]
