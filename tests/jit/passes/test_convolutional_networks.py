"""Unpooling, epilogues and stages together, on layers wide enough for Winograd's kernel."""

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from jit.comparing import assert_like_eager
from tinygrad_like import nn

ACTIVATIONS = {
    "relu in place": lambda x: x.relu_(),
    "leaky in place": lambda x: F.leaky_relu(x, -0.3, inplace=True),
    "elu in place": lambda x: F.elu(x, inplace=True),
    "scaled tanh": lambda x: x.tanh() * -2,
    "two in a row": lambda x: x.sigmoid().relu(),
    "gelu": F.gelu,
    "dropout": lambda x: F.dropout(x.relu()),
    "square": lambda x: (y := x.tanh()) * y,
}
POOLS = {
    "plain": lambda x: F.max_pool2d(x, 2),
    "overlapping": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True).relu_(),
    "beside a skip": lambda x: F.adaptive_max_pool2d(x, 5) + F.adaptive_avg_pool2d(x, 5),
}


class Network(nn.Module):
    def __init__(self, activation, pool):
        super().__init__()
        self.first, self.second = nn.Conv2d(17, 19, 3, padding=1), nn.Conv2d(19, 35, 3)
        self.activation, self.pool = activation, pool

    def forward(self, x):
        return self.pool(self.activation(self.second(self.activation(self.first(x)))))


@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_first_and_second_derivatives(activation, pool):
    def scenario(jit):
        model = Network(activation, pool)

        def gradients(x, create_graph=False):
            inputs = [x, *model.parameters()]
            return tg.autograd.grad(model(x).sin().sum(), inputs, create_graph=create_graph)

        def penalised(x):
            return tg.autograd.grad(gradients(x, True)[0].square().sum(), model.first.weight)

        yield jit(gradients)(tg.randn(5, 17, 13, 11, requires_grad=True))
        model.double()
        yield jit(penalised)(tg.randn(2, 17, 8, 9, dtype=tg.float64, requires_grad=True))

    assert_like_eager(scenario, 1e-4)


@pytest.mark.parametrize("sides", [(150,), (5, 9, 8)])
def test_signals_and_volumes(sides):
    conv, pool = (getattr(nn, f"{name}{len(sides)}d") for name in ("Conv", "MaxPool"))

    def scenario(jit):
        model = nn.Sequential(conv(17, 19, 3, padding=1), nn.ReLU(), conv(19, 35, 3), pool(2))
        step = jit(lambda x: tg.autograd.grad(model(x).sin().sum(), [x, *model.parameters()]))
        yield step(tg.randn(6, 17, *sides, requires_grad=True))

    assert_like_eager(scenario, 1e-4)


@pytest.mark.parametrize("batch", [3, 9, 40])
def test_the_bits_do_not_depend_on_the_threads(batch):
    tg.manual_seed(0)
    model, x = Network(tg.relu, POOLS["plain"]), tg.randn(batch, 17, 14, 14)
    threads, runs = tg.get_num_threads(), []
    try:
        for count in (1, 3):
            tg.set_num_threads(count)
            step = tg.jit(lambda: tg.autograd.grad(model(x).sin().sum(), [*model.parameters()]))
            runs.append(step())
    finally:
        tg.set_num_threads(threads)
    assert all(map(tg.equal, *runs))
