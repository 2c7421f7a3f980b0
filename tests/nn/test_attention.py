"""Masks in attention and in the Transformer."""

import math

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import _C, nn

with_and_without_weights = pytest.mark.parametrize("need_weights", [True, False])


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


def close(a, b):
    return tg.allclose(a, b, atol=1e-6)


def second_query_is_blind(kind):
    hidden = tg.tensor([[False, True, False], [True, True, True], [False, False, False]])
    return hidden if kind == "bool" else tg.zeros(3, 3).masked_fill(hidden, -math.inf)


@pytest.mark.parametrize("kind", ["bool", "float"])
def test_a_query_that_sees_no_key_gives_zero_fused_and_decomposed(kind):
    mask = second_query_is_blind(kind)
    inputs = [tg.randn(2, 2, 3, 4, requires_grad=True) for _ in range(3)]

    def run():
        output = F.scaled_dot_product_attention(*inputs, ~mask if kind == "bool" else mask)
        return output, *tg.autograd.grad(output.sin().sum(), inputs)

    fused = run()
    _C.set_decomposed(True)
    try:
        decomposed = run()
    finally:
        _C.set_decomposed(False)
    assert not fused[0][:, :, 1].any()
    assert all(a.isfinite().all() and close(a, b) for a, b in zip(fused, decomposed, strict=True))


@pytest.mark.parametrize("kind", ["bool", "float"])
def test_a_query_that_sees_no_key_gives_zero_in_multihead_attention(kind):
    attention, x = nn.MultiheadAttention(4, 2), tg.randn(3, 2, 4, requires_grad=True)
    mask = second_query_is_blind(kind)
    output, weights = attention(x, x, x, attn_mask=mask)
    fused, _ = attention(x, x, x, attn_mask=mask, need_weights=False)
    assert not output[1].any() and not weights[:, 1].any() and close(output, fused)
    gradients = [
        tg.autograd.grad(y.sin().sum(), [x, *attention.parameters()]) for y in (output, fused)
    ]
    assert all(a.isfinite().all() and close(a, b) for a, b in zip(*gradients, strict=True))


@with_and_without_weights
def test_a_sequence_of_only_padding_leaves_the_others_alone(need_weights):
    attention, x = nn.MultiheadAttention(4, 2, batch_first=True), tg.randn(2, 3, 4)
    padding = tg.tensor([[False] * 3, [True] * 3])
    output, _ = attention(x, x, x, padding, need_weights)
    assert close(output[0], attention(x[0], x[0], x[0])[0]) and not output[1].any()


@with_and_without_weights
@pytest.mark.parametrize("extra", [None, tg.eye(3).roll(-1, 1) > 0])
def test_is_causal_needs_no_mask_and_adds_to_one(need_weights, extra):
    attention, x = nn.MultiheadAttention(4, 2), tg.randn(3, 2, 4)
    later = nn.Transformer.generate_square_subsequent_mask(3) < 0
    expected, _ = attention(x, x, x, attn_mask=later if extra is None else later | extra)
    assert close(attention(x, x, x, None, need_weights, extra, is_causal=True)[0], expected)


def test_a_causal_encoder_does_not_see_the_future():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, 0.0), 2)
    x = tg.randn(5, 4, requires_grad=True)
    (encoder(x, is_causal=True)[2] * tg.randn(4)).sum().backward()
    assert (x.grad != 0).any(1).tolist() == [True, True, True, False, False]


@with_and_without_weights
def test_attention_dropout_acts_in_training_only(need_weights):
    attention, x = nn.MultiheadAttention(4, 2, dropout=0.5), tg.randn(6, 4)
    for training in (True, False):
        attention.train(training)
        first, second = (attention(x, x, x, need_weights=need_weights)[0] for _ in range(2))
        assert tg.equal(first, second) != training


def test_the_layers_of_a_stack_are_separate_copies():
    layer = nn.TransformerDecoderLayer(4, 2, 8)
    first, second = nn.TransformerDecoder(layer, 2).layers
    weights = [each.linear1.weight for each in (layer, first, second)]
    assert tg.equal(weights[0], weights[2])
    assert len({weight.data_ptr() for weight in weights}) == 3


X = tg.zeros(3, 2, 4)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"query": X[..., :3]}, tg.ShapeError, "query must have 4 features"),
        ({"query": X[:, :1]}, tg.ShapeError, "batch_first=False"),
        ({"key": X[0]}, tg.ShapeError, "key must have 3 dimensions"),
        ({"value": X[:2]}, tg.ShapeError, r"value must have shape \(3, 2, 4\)"),
        ({"attn_mask": tg.zeros(2, 3, 3)}, tg.ShapeError, r"\(3, 3\) or \(4, 3, 3\)"),
        ({"key_padding_mask": tg.zeros(3, 2)}, tg.ShapeError, r"\(2, 3\), got \(3, 2\)"),
        ({"attn_mask": tg.zeros(3, 3).long()}, tg.DTypeError, r"mask\.bool\(\)"),
    ],
)
def test_bad_inputs(arguments, error, message):
    with pytest.raises(error, match=message):
        nn.MultiheadAttention(4, 2)(**{"query": X, "key": X, "value": X, **arguments})
