"""What a random program can reach: seeded inputs, and state that lasts from call to call."""

import math
import textwrap

import numpy as np

import tinygrad_like as tg
import tinygrad_like.nn.functional as F

NOISE = np.random.default_rng(0).standard_normal(2**20)


def noise(seed, shape):
    """A stretch of one long draw, which is far quicker than a new one. Too much raises."""
    start = hash((seed, tuple(shape))) % (len(NOISE) // 2)
    return NOISE[start : start + math.prod(shape)].reshape(shape)


class World:
    def __init__(self, dtype, gradients):
        self.dtype, self.gradients, self.call = getattr(tg, dtype), gradients, 0
        self.parameters, self.buffers, self.from_last_call = {}, {}, {}
        self.seen, self.watched = [], []
        self.optimizer = None

    def define(self, lines):
        """The function `program(n, i, j, s)` with these lines as its body."""
        names = {name: getattr(self, name) for name in dir(self) if not name.startswith("_")}
        names |= {"tg": tg, "F": F}
        exec("def program(n, i, j, s):\n" + textwrap.indent("\n".join(lines), "    "), names)
        return tg.no_grad(names["program"]) if self.gradients == "off" else names["program"]

    def data(self, name, *shape):
        """Other values on each call."""
        return tg.tensor(noise((0, name, self.call), shape), dtype=self.dtype)

    def labels(self, name, classes, *shape):
        return tg.tensor(np.random.default_rng((name, self.call)).integers(classes, size=shape))

    def param(self, name, *shape, scale=1):
        if (key := (name, shape, scale)) not in self.parameters:
            values = noise((1, name), shape) * scale
            self.parameters[key] = tg.tensor(values, dtype=self.dtype, requires_grad=True)
        return self.parameters[key]

    def weight(self, name, *shape):
        return self.param(name, *shape, scale=math.prod(shape[1:] or shape) ** -0.5)

    def state(self, name, *shape):
        if (name, shape) not in self.buffers:
            self.buffers[name, shape] = tg.tensor(noise((2, name), shape), dtype=self.dtype)
        return self.buffers[name, shape]

    def carried(self, name, tensor):
        """Keeps a tensor for the next call, and returns the one that the last call kept."""
        earlier = self.from_last_call.get((name, tensor.shape), 0.0)
        self.from_last_call[name, tensor.shape] = tensor.detach()
        return earlier

    def score(self, *tensors):
        """A random projection: a plain sum would hide a misplaced element."""
        return sum((x * self.data(7, *x.shape)).sum() / x.numel() ** 0.5 for x in tensors)

    def learn(self, loss):
        if loss.requires_grad:
            loss.backward()

    def clear(self):
        for parameter in self.parameters.values():
            parameter.grad = None

    def descend(self, rate):
        for parameter in self.parameters.values():
            if parameter.grad is not None:
                parameter.data -= rate * parameter.grad

    def optimize(self, rate):
        if self.parameters:
            self.optimizer = self.optimizer or tg.optim.SGD(self.parameters.values(), momentum=0.5)
            self.optimizer.param_groups[0]["lr"] = rate
            self.optimizer.step()

    def visible(self):
        parameters = list(self.parameters.values())
        gradients = [x.grad for x in (*parameters, *self.watched)]
        return self.seen, parameters, gradients, list(self.buffers.values())
