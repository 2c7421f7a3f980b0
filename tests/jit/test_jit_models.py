"""Whole models: against eager, on any number of threads, and across a checkpoint."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from jit.comparing import Trainer, assert_like_eager, assert_same, observe, snapshot
from ops.harness import threads
from tinygrad_like import nn

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.contestants import torch_style_models as models
from benchmarks.contestants.torch_style import TinygradLike
from benchmarks.workloads import GPT, MODELS, model_named


def training(name, seed, dtype, optimizer=tg.optim.SGD):
    """A scenario of a benchmark's model at odd sizes: large enough for every pass, but quick."""
    sizes = model_named(name, seed).resized(lambda size: size if size < 600 else size // 6 | 1)
    if isinstance(sizes, GPT):
        sizes = GPT(**vars(sizes) | {"blocks": 2})

    def convert(array):
        return tg.tensor(array, dtype=dtype if array.dtype == np.float32 else None)

    def scenario(jit):
        if name == "mlp-scratch":
            parameters = [convert(w.T.copy()).requires_grad_() for w in sizes.weights()]
            loss_of = models.bare_mlp_loss(tg, sizes, parameters)
        else:
            model = TinygradLike(tg.get_num_threads()).loaded_model(sizes).to(dtype)
            parameters, criterion = list(model.parameters()), models.criterion(tg, sizes)

            def loss_of(x, y):
                return criterion(model(x), y)

        update = optimizer(parameters, lr=0.01)

        @jit
        def step(x, y):
            update.zero_grad()
            loss = loss_of(x, y)
            loss.backward()
            update.step()
            return loss

        evaluate = jit(tg.no_grad(loss_of))
        for x, y in sizes.batches()[:4]:
            batch = convert(x), convert(y)
            yield step(*batch), evaluate(*batch), parameters
            yield [p.grad * len(p) for p in parameters]

    return scenario


@pytest.mark.parametrize(
    ("seed", "dtype", "tolerance"), [(1, tg.float32, 1e-4), (2, tg.float64, 1e-10)], ids=str
)
@pytest.mark.parametrize("name", MODELS)
def test_a_benchmark_model_equals_eager(name, seed, dtype, tolerance):
    step, evaluate = assert_like_eager(training(name, seed, dtype), tolerance)
    assert step.hits >= 2 and evaluate.hits >= 2


@pytest.mark.parametrize("name", MODELS)
def test_same_bits_for_any_number_of_threads(name):
    scenario = training(name, 3, tg.float32, tg.optim.Adam)
    with threads(1):
        expected = observe(scenario, tg.jit)
    for count in (2, 3):
        with threads(count):
            assert_same(observe(scenario, tg.jit), expected, tolerance=0)


def test_a_cached_plan_follows_the_thread_count():
    trainer = Trainer(257)
    function, (x, _) = tg.jit(trainer.model), trainer.batch()
    expected = function(x)
    for count in (1, 5, 2):
        with threads(count):
            assert tg.equal(function(x), expected)


def test_same_bits_across_a_checkpoint(width):
    def start():
        trainer = Trainer(width, tg.optim.Adam, dropout=0.2, lr=0.01)
        return trainer, tg.jit(trainer.step)

    def train(trainer, step):
        # Slices of one tensor: their offsets start out as constants of the plan, and then vary.
        x, y = trainer.batch(8 * width)
        losses = [step(*batch) for batch in zip(x.chunk(4), y.chunk(4), strict=True)]
        return snapshot([losses, trainer.state()])

    (first, step), file = start(), io.BytesIO()
    train(first, step)
    tg.save([first.model.state_dict(), first.optimizer.state_dict(), tg.get_rng_state()], file)
    expected = train(first, step)

    second, step = start()
    model, optimizer, generator = tg.load(io.BytesIO(file.getvalue()))
    second.model.load_state_dict(model)
    second.optimizer.load_state_dict(optimizer)
    tg.set_rng_state(generator)
    assert_same(train(second, step), expected, tolerance=0)


class Residual(nn.Sequential):
    def forward(self, x):
        return F.relu(x + super().forward(x), inplace=True)


LAYERS = {
    "resnet": (
        lambda: nn.Sequential(
            nn.Conv2d(3, 17, 3, 2),
            Residual(nn.Conv2d(17, 17, 3, padding=1), nn.BatchNorm2d(17), nn.Dropout2d(0.1)),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.GroupNorm(1, 17),
            nn.AdaptiveAvgPool2d(2),
        ),
        (21, 3, 29, 31),
    ),
    "transformer": (lambda: nn.TransformerEncoderLayer(66, 3, 130), (37, 19, 66)),
    "gru": (lambda: nn.GRU(33, 70, 2, dropout=0.1, bidirectional=True), (11, 37, 33)),
    "lstm": (lambda: nn.LSTM(33, 70, 2, batch_first=True, bidirectional=True), (37, 11, 33)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_library_layers_equal_eager(name):
    def scenario(jit):
        make, shape = LAYERS[name]
        model = make().double()
        optimizer = tg.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

        @jit
        def step(x):
            optimizer.zero_grad()
            output = model(x)[0]
            (output * tg.randn_like(output)).mean().backward()
            optimizer.step()
            return output

        for _ in range(3):
            yield step(tg.randn(shape, dtype=tg.float64)), model.state_dict()

    assert_like_eager(scenario, tolerance=1e-10)
