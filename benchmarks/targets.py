"""The speed and size that tinygrad_like aims for."""

from typing import NamedTuple


class Target(NamedTuple):
    """The least acceptable ratio of a peer's time to ours; the fastest peer's unless named."""

    ratio: float
    peer: str | None = None


TRAINING = {
    "linreg": Target(1.5),
    "spiral": Target(3),
    "mlp32": Target(1.5),
    "mlp128": Target(1.3),
    "cnn": Target(2),
    "lstm": Target(1.3),
    "gpt": Target(1.2),
    "mlp-scratch": Target(1.2),
    "lstm-scratch": Target(1),
    "gpt-scratch": Target(0.7),
    "wide": Target(1),
}
ADD = Target(2, "numpy")
MATMUL = Target(0.9, "torch")
IMPORT = Target(1 / 1.5, "numpy")
INSTALLED_MEGABYTES = 25
