"""Learning-rate schedules. Call `scheduler.step()` after `optimizer.step()`."""

from tinygrad_like.optim.lr_scheduler._base import LRScheduler
from tinygrad_like.optim.lr_scheduler._curves import (
    ConstantLR,
    CosineAnnealingLR,
    ExponentialLR,
    LinearLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from tinygrad_like.optim.lr_scheduler._custom import LambdaLR, SequentialLR
from tinygrad_like.optim.lr_scheduler._cycles import CosineAnnealingWarmRestarts, OneCycleLR
from tinygrad_like.optim.lr_scheduler._plateau import ReduceLROnPlateau

_LRScheduler = LRScheduler  # the older name, which many scripts still subclass

__all__ = [
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]
