"""Recurrent layers against their cells, and on packed sequences."""

import pytest

import tinygrad_like as tg
from nn.layer_table import leaves
from tinygrad_like import nn
from tinygrad_like.nn.utils import rnn

each_kind = pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


def assert_close(ours, expected):
    for a, b in zip(leaves(ours), leaves(expected), strict=True):
        assert a.shape == b.shape and tg.allclose(a, b, atol=1e-6)


@each_kind
def test_a_layer_is_its_cell_in_a_loop(kind):
    layer, cell = getattr(nn, kind)(3, 5), getattr(nn, kind + "Cell")(3, 5)
    cell.load_state_dict({key.removesuffix("_l0"): v for key, v in layer.state_dict().items()})
    x, state, outputs = tg.randn(4, 2, 3), None, []
    for step in x:
        state = cell(step, state)
        outputs.append(leaves(state)[0])
    assert_close(layer(x), [tg.stack(outputs), [part.unsqueeze(0) for part in leaves(state)]])


@each_kind
def test_a_sequence_can_be_fed_in_pieces(kind):
    layer, x = getattr(nn, kind)(3, 5, 2), tg.randn(6, 2, 3)
    head, state = layer(x[:2])
    tail, state = layer(x[2:], state)
    assert_close([tg.cat([head, tail]), state], layer(x))


@each_kind
def test_packed_sequences_run_as_if_alone(kind):
    layer = getattr(nn, kind)(3, 4, 2, bidirectional=True)
    sequences = [tg.randn(length, 3) for length in (2, 5, 1, 5, 3)]
    packed, state = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
    padded, lengths = rnn.pad_packed_sequence(packed, batch_first=True)
    for i, sequence in enumerate(sequences):
        ours = [padded[i, : lengths[i]], [part[:, i] for part in leaves(state)]]
        assert_close(ours, layer(sequence))
        assert not padded[i, lengths[i] :].any()


def test_padding_and_packing():
    sequences = [tg.tensor([1, 2, 3]), tg.tensor([4])]
    assert rnn.pad_sequence(sequences, True, -1, "left").tolist() == [[1, 2, 3], [-1, -1, 4]]
    packed = rnn.pack_sequence(sequences).to(tg.float64)
    assert (packed.data.tolist(), packed.batch_sizes.tolist()) == ([1, 4, 2, 3], [2, 1, 1])
    padded, lengths = rnn.pad_packed_sequence(packed, True, 9, total_length=4)
    assert (padded.tolist(), lengths.tolist()) == ([[1, 2, 3, 9], [4, 9, 9, 9]], [3, 1])


def test_dropout_acts_between_layers_and_in_training_only():
    x = tg.randn(4, 2, 3)
    for layers, training, random in ((2, True, True), (2, False, False), (1, True, False)):
        lstm = nn.LSTM(3, 8, layers, dropout=0.5).train(training)
        assert tg.equal(lstm(x)[0], lstm(x)[0]) != random


def test_a_replaced_weight_is_used():
    gru = nn.GRU(2, 2, bias=False)
    gru.weight_ih_l0 = nn.Parameter(tg.zeros(6, 2))
    assert gru.all_weights[0][0] is gru.weight_ih_l0
    assert not gru(tg.ones(3, 2))[0].any()


X, H = tg.zeros(4, 2, 3), tg.zeros(1, 2, 5)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.LSTM(2, 5)(X), tg.ShapeError, "input must have 2 features"),
        (lambda: nn.LSTM(3, 5)(X[:0]), tg.ShapeError, "no time steps"),
        (lambda: nn.LSTM(3, 5)(X, H), TypeError, r"pair of tensors \(h, c\)"),
        (
            lambda: nn.LSTM(3, 5)(X, (H, H[0])),
            tg.ShapeError,
            r"state c must have shape \(1, 2, 5\)",
        ),
        (lambda: nn.GRU(3, 5)(X, (H, H)), TypeError, "one tensor"),
        (lambda: nn.GRU(3, 5, batch_first=True)(X, H), tg.ShapeError, r"\(1, 4, 5\)"),
        (lambda: nn.GRUCell(3, 5)(X[0], H[0, :1]), tg.ShapeError, r"\(2, 5\)"),
        (lambda: nn.GRU(3, 5, proj_size=2), ValueError, "for an LSTM"),
        (lambda: nn.RNN(3, 5, nonlinearity="gelu"), ValueError, "'tanh', 'relu'"),
        (lambda: rnn.pack_padded_sequence(X, [2, 4]), ValueError, "enforce_sorted=False"),
        (lambda: rnn.pack_padded_sequence(X, [5, 4]), ValueError, "from 1 to 4"),
        (lambda: rnn.pack_padded_sequence(X, [4]), tg.ShapeError, "lengths"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
