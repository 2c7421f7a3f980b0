"""Random chains of views and writes, which the export must turn into values."""

import random

import pytest
from onnx_support import BATCH, File

import tinygrad_like as tg


def random_view(x, rng):
    """The choices never depend on a size, so that each batch size takes the same way."""
    axis = rng.randrange(x.ndim)
    before = (slice(None),) * axis
    views = [
        lambda: x.transpose(axis, 0),
        lambda: x[*before, 1:],
        lambda: x[*before, :-1],
        lambda: x[*before, ::2],
        lambda: x[*before, -1] if x.ndim > 1 else x,
        lambda: x.unsqueeze(axis),
        lambda: x.flatten(axis),
    ]
    view = rng.choice(views)()
    return view if view.numel() else x


def program(seed):
    def function(x):
        assert len(x) > 4  # With fewer, a view could be empty.
        rng = random.Random(seed)
        tensors = [x * 1, x.transpose(0, 2).exp()]
        for _ in range(6):
            view = random_view(rng.choice(tensors), rng)
            action = rng.choice(["keep", "keep", "add", "fill", "join"])
            if action == "add":
                view += view.sin()
            elif action == "fill":
                view.fill_(rng.random())
            tensors.append(tg.stack([view, view * 2], -1) if action == "join" else view)
        return tensors

    return function


@pytest.mark.parametrize("seed", range(60, 90))
def test_fixed_sizes(seed):
    File(program(seed), tg.randn(5, 4, 6)).check(tg.randn(5, 4, 6))


def test_a_free_batch_is_right_or_refused():
    written = 0
    for seed in range(30):
        try:
            file = File(program(seed), tg.randn(5, 4, 6), dynamic_axes=BATCH)
        except tg.onnx.OnnxExporterError:
            continue
        written += 1
        for batch in (5, 11, 26, 77):
            file.check(tg.randn(batch, 4, 6), note=seed)
    assert written >= 25


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_padded_edges_with_a_free_height_and_width(mode):
    def padded(x):
        return tg.nn.functional.pad(x, (1, 2, 2, 1), mode)

    file = File(padded, tg.randn(2, 6, 7), dynamic_axes={"input": {1: "height", 2: "width"}})
    file.check(tg.randn(2, 11, 10))
