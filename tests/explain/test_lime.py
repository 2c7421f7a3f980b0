"""LIME finds what a model is known to use."""

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like.explain import lime_image, lime_table


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


@pytest.mark.parametrize("form", [tg.Tensor.clone, np.asarray])
def test_a_linear_models_weights_do_not_depend_on_units(form):
    units = tg.tensor([1e-4, 1.0, 1e5])
    data, row = form(tg.randn(2000, 3) * units), form(tg.tensor([2.0, 1.0, 3.0]) * units)
    slopes = form(tg.tensor([3.0, -2.0, 0.0]) / units)
    explanation = lime_table(lambda x: x @ slopes + 10, row, data)
    assert explanation.weights.tolist() == pytest.approx([6, -2, 0], abs=0.3)
    assert explanation.intercept == pytest.approx(10, abs=0.3)
    assert explanation.output == pytest.approx(14)
    assert [name for name, _ in explanation.top(2)] == ["column 0 = 0.0002", "column 1 = 1"]
    assert "column 0 = 0.0002" in str(explanation).splitlines()[1]


def test_an_explanation_is_local():
    data = tg.randn(1000, 3)

    def switch(x):
        return tg.where(x[:, 0] > 0, x[:, 1], x[:, 2])

    above, below = (lime_table(switch, [side, 4, 4], data).weights for side in (1, -1))
    assert above[1] > 2 * above[2]
    assert below[2] > 2 * below[1]


def test_a_fraction_is_not_rounded_to_suit_a_table_of_integers():
    assert lime_table(lambda x: x[:, 0], [2.5], np.zeros((9, 1), int)).output == 2.5


def test_a_constant_model_has_no_weights():
    explanation = lime_table(lambda x: tg.ones(len(x)), [1, 2], tg.randn(9, 2))
    assert explanation.weights.tolist() == [0, 0]
    assert explanation.r2 == 1


def test_a_generator_repeats_the_result_for_any_batch_size():
    data = tg.randn(50, 4)
    first, second = (
        lime_table(tg.sin, data[0], data, generator=tg.Generator().manual_seed(1), batch_size=size)
        for size in (1024, 333)
    )
    assert tg.equal(first.weights, second.weights)


@pytest.mark.parametrize("shape", [(14, 21), (3, 14, 21)])
def test_the_patches_that_a_model_reads_get_the_weight(shape):
    def model(images):
        score = images[..., :2, :3].flatten(1).mean(1) - 2 * images[..., 13, 20].reshape(
            len(images), -1
        ).mean(1)
        return tg.stack([score, -score], dim=1)

    explanation = lime_image(model, tg.ones(shape), target=0)
    expected = tg.zeros(14, 21, dtype=tg.float64)
    expected[:2, :3], expected[12:, 18:] = 1, -2
    assert tg.allclose(explanation.attribution, expected, atol=1e-3)
    assert explanation.r2 == pytest.approx(1)
    assert lime_image(model, tg.ones(shape)).target == 1


def test_segments_may_have_any_numbers_and_the_baseline_takes_their_place():
    explanation = lime_image(
        lambda x: x.sum((1, 2)), [[5, 5], [1, 3]], segments=[[70, 70], [-1, 4]], baseline=1
    )
    assert explanation.names == ["segment -1", "segment 4", "segment 70"]
    assert explanation.weights.tolist() == pytest.approx([0, 2, 8], abs=1e-3)


def total(x):
    return x.flatten(1).sum(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lime_table(total, [1, 2, 3], tg.ones(4, 2)), "one row of 2 values"),
        (lambda: lime_table(total, [1], tg.ones(4)), "rows and columns"),
        (lambda: lime_table(total, [1, 2], tg.ones(4, 2), samples=3), "at least 10"),
        (lambda: lime_table(lambda x: x.log(), [-1], tg.ones(4, 1)), "model's output has a miss"),
        (lambda: lime_image(total, tg.ones(8, 8, 3)), "channels last"),
        (lambda: lime_image(total, tg.ones(2, 1, 8, 8)), "one image"),
        (lambda: lime_image(total, tg.ones(8, 8), segments=tg.ones(8, 8)), "an integer for each"),
        (lambda: lime_image(total, tg.ones(8, 8), segments=[[0]]), "an integer for each"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_sentinel_in_the_data_does_not_drown_the_weights():
    tg.manual_seed(0)
    data = tg.randn(400, 3)
    data[7, 0], data[0, 2] = -9999, tg.nan
    found = tg.explain.lime_table(lambda x: 2 * x[:, 0] - x[:, 1], [1.0, 3.0, 2.0], data)
    assert found.weights.tolist() == pytest.approx([2, -3, 0], abs=0.3)
