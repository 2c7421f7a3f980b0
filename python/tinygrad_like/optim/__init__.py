"""Optimizers and learning-rate schedules."""

from tinygrad_like.optim import lr_scheduler
from tinygrad_like.optim.adadelta import Adadelta
from tinygrad_like.optim.adagrad import Adagrad
from tinygrad_like.optim.adam import Adam
from tinygrad_like.optim.adamw import AdamW
from tinygrad_like.optim.lbfgs import LBFGS
from tinygrad_like.optim.muon import Muon
from tinygrad_like.optim.optimizer import Optimizer
from tinygrad_like.optim.rmsprop import RMSprop
from tinygrad_like.optim.sgd import SGD

__all__ = [
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Muon",
    "Optimizer",
    "RMSprop",
    "lr_scheduler",
]
