"""What the engine runs on."""

from tinygrad_like.backends import cpu, cudnn, mps

__all__ = ["cpu", "cudnn", "mps"]
