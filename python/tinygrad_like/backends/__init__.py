"""What the engine runs on."""

from tinygrad_like.backends import cpu, mps

__all__ = ["cpu", "mps"]
