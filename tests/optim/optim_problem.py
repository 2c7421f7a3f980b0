"""A small problem that the optimizer tests share. `lib` is tinygrad_like or PyTorch."""

from pathlib import Path

import numpy as np

# What the first release saved: optimizers of 16-bit parameters after two steps, and schedules at
# epoch 7. Never change it.
VERSION_1 = Path(__file__).with_name("training_state_version_1.safetensors")
SHAPES = [(5, 3), (37,), (), (2, 7)]
MATRICES = [(5, 3), (3, 8), (4, 4), (1, 6)]


def make_params(lib, shapes=SHAPES, dtype="float32", seed=0):
    random = np.random.default_rng(seed)
    arrays = [np.asarray(random.normal(size=shape), dtype=dtype) for shape in shapes]
    return [lib.tensor(array, requires_grad=True) for array in arrays]


def loss_of(params, step=0):
    """Smooth, not quadratic, and different at each step."""
    return sum(((p - 0.1 * step) ** 2 + (2 * p + i).sin()).sum() for i, p in enumerate(params))


def take_step(optimizer, params, step=0):
    def closure():
        optimizer.zero_grad()
        loss = loss_of(params, step)
        loss.backward()
        return loss

    return optimizer.step(closure)


def plain(value):
    """A copy with lists in place of tensors, so that == compares every element exactly."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
