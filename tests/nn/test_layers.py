"""What single layers promise beyond their gradients: randomness, statistics, edges and errors."""

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


def value_and_gradient(layer, values):
    x = tg.tensor(values, requires_grad=True)
    y = layer(x)
    y.sum().backward()
    return y.tolist(), x.grad.tolist()


@pytest.mark.parametrize("repeats", [1, 33])
def test_activations_do_not_overflow(repeats):
    values, gradient = value_and_gradient(nn.Sigmoid(), [-548.0, 0.0, 89.0, 201.0] * repeats)
    assert values == pytest.approx([0, 0.5, 1, 1] * repeats)
    assert gradient == pytest.approx([0, 0.25, 0, 0] * repeats)
    values, gradient = value_and_gradient(nn.Softplus(), [20.0, 50.0, 100.0] * repeats)
    assert values == pytest.approx([20, 50, 100] * repeats)
    assert gradient == pytest.approx([1, 1, 1] * repeats)


@pytest.mark.parametrize("name", ["ReLU", "ReLU6", "LeakyReLU", "ELU", "SiLU", "Hardswish"])
def test_inplace_activations_overwrite_their_input(name):
    x = tg.randn(9)
    expected = getattr(nn, name)()(x)
    assert not tg.equal(x, expected)
    assert getattr(nn, name)(inplace=True)(x) is x
    assert tg.equal(x, expected)


@pytest.mark.parametrize(
    "pool", [nn.MaxPool2d(2), nn.AdaptiveMaxPool2d(1), lambda x: F.max_pool1d(x.flatten(1), 4)]
)
def test_max_pooling_sends_the_gradient_to_the_first_maximum(pool):
    assert value_and_gradient(pool, [[[1.0, 2.0], [2.0, 2.0]]])[1] == [[[0, 1], [0, 0]]]


def test_an_embedding_sums_the_gradients_of_repeated_ids():
    table = nn.Embedding(4, 64, padding_idx=3)
    table(tg.arange(60_000) % 3 * 3 // 2).sum().backward()
    assert table.weight.grad.tolist() == [[count] * 64 for count in (20_000, 20_000, 0, 0)]
    assert not table.weight[3].any()


def test_max_norm_shrinks_only_the_rows_that_are_looked_up():
    table = nn.Embedding.from_pretrained(tg.tensor([[3.0, 4.0]] * 2), max_norm=1.0)
    table(tg.tensor([1, 1], dtype=tg.uint8))
    assert table.weight.flatten().tolist() == pytest.approx([3, 4, 0.6, 0.8])


def test_a_pretrained_embedding_keeps_its_values():
    vectors = tg.randn(3, 2).double()
    table = nn.Embedding.from_pretrained(vectors, padding_idx=0)
    assert tg.equal(table(tg.arange(3)), vectors) and not table.weight.requires_grad
    assert nn.Embedding.from_pretrained(vectors, freeze=False).weight.requires_grad


def test_zero_vectors_have_finite_gradients():
    for function in (F.normalize, lambda x: F.cosine_similarity(x, x)):
        x = tg.zeros(1, 3, requires_grad=True)
        output = function(x)
        output.sum().backward()
        assert not output.any() and x.grad.isfinite().all()


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize(
    ("kind", "shape", "slice_size"),
    [
        (nn.Dropout, (100, 80), 1),
        (nn.Dropout1d, (100, 80, 3), 3),
        (nn.Dropout1d, (8000, 3), 3),
        (nn.Dropout2d, (100, 80, 2, 3), 6),
        (nn.Dropout3d, (100, 80, 2, 1, 3), 6),
        (nn.Dropout3d, (8000, 2, 1, 3), 6),
    ],
)
def test_dropout_drops_whole_slices_and_keeps_the_mean(kind, shape, slice_size, inplace):
    layer, x = kind(0.2, inplace), tg.ones(shape, requires_grad=True)
    given = x.clone()
    y = layer(given)
    y.sum().backward()
    assert (y is given) == inplace and tg.equal(x.grad, y)
    slices = y.reshape(-1, slice_size)
    assert (slices == slices[:, :1]).all() and ((slices == 0) | (slices == 1.25)).all()
    assert y.mean().item() == pytest.approx(1, abs=0.02)
    assert not tg.equal(layer(x.clone()), y)
    assert layer.eval()(x) is x


def test_gumbel_softmax_draws_by_the_probabilities():
    logits = tg.tensor([0.2, 0.8]).log().repeat(8000, 1).requires_grad_()
    draws = F.gumbel_softmax(logits, hard=True)
    assert ((draws == 0) | (draws == 1)).all()
    assert draws.mean(0).tolist() == pytest.approx([0.2, 0.8], abs=0.02)
    draws[:, 0].sum().backward()
    assert logits.grad[:, 0].sum() > 0


def test_batch_norm_tracks_the_unbiased_variance_and_uses_it_in_eval():
    norm = nn.BatchNorm1d(1, eps=0.0, momentum=None)
    assert norm(tg.tensor([[0.0], [2.0]])).tolist() == [[-1], [1]]
    norm(tg.tensor([[2.0], [6.0]]))
    state = [norm.running_mean.item(), norm.running_var.item(), norm.num_batches_tracked.item()]
    assert state == [2.5, 5, 2]
    assert norm.eval()(tg.tensor([[7.5]])).item() == pytest.approx(5**0.5)
    assert norm.running_mean.item() == 2.5 and not norm.running_mean.requires_grad


def test_batch_norm_can_be_called_twice_before_backward():
    norm, x = nn.BatchNorm1d(2), tg.randn(4, 2, requires_grad=True)
    (norm(x) - norm(x)).sin().sum().backward()
    assert tg.allclose(x.grad, tg.zeros(4, 2), atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 3), (4, 2), (4, 3, 2, 2)])
def test_a_refused_batch_leaves_the_statistics_alone(shape):
    norm = nn.BatchNorm1d(3)
    with pytest.raises(tg.ShapeError, match=str(shape)):
        norm(tg.ones(shape))
    assert not norm.running_mean.any() and norm.num_batches_tracked == 0


@pytest.mark.parametrize(
    ("layer", "shape", "expected"),
    [
        (nn.Linear(3, 2), (0, 3), (0, 2)),
        (nn.Linear(0, 2), (4, 0), (4, 2)),
        (nn.Conv2d(1, 2, 3), (0, 1, 4, 4), (0, 2, 2, 2)),
        (nn.MaxPool1d(2), (0, 1, 4), (0, 1, 2)),
        (nn.BatchNorm1d(3), (0, 3), (0, 3)),
        (nn.LayerNorm(3), (0, 3), (0, 3)),
        (nn.TransformerEncoderLayer(4, 2, 4), (3, 0, 4), (3, 0, 4)),
    ],
)
def test_empty_inputs(layer, shape, expected):
    x = tg.ones(shape, requires_grad=True)
    y = layer(x)
    y.sum().backward()
    assert y.shape == expected and x.grad.shape == shape
    assert all(tensor.isfinite().all() for tensor in layer.state_dict().values())
    assert all(parameter.grad.isfinite().all() for parameter in layer.parameters())


def test_interpolation_by_hand():
    ramp = tg.tensor([[[0.0, 4.0]]])
    assert F.interpolate(ramp.long(), scale_factor=2).tolist() == [[[0, 0, 4, 4]]]
    assert F.interpolate(ramp, 4, mode="linear").tolist() == [[[0, 1, 3, 4]]]
    assert F.interpolate(ramp, 3, mode="linear", align_corners=True).tolist() == [[[0, 2, 4]]]


def test_nearest_interpolation_sends_gradients_to_the_samples_that_it_took():
    # No case for the peer tests: at this factor PyTorch's gradient contradicts its own output.
    values, gradient = value_and_gradient(nn.Upsample(scale_factor=2.1), [[[0.0, 1.0, 2.0]]])
    assert (values, gradient) == ([[[0, 0, 0, 1, 1, 2]]], [[[3, 2, 1]]])


IMAGE = tg.zeros(1, 2, 4, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Linear(3, 2)(IMAGE), r"\(1, 2, 4, 4\)"),
        (lambda: nn.Conv2d(3, 4, 1, groups=2), r"in_channels \(3\) must be a multiple"),
        (lambda: nn.Conv2d(2, 2, (1, 2, 3)), "kernel_size needs one number or 2"),
        (lambda: nn.Conv2d(2, 2, 3, stride=0), "stride must be 1 or more"),
        (lambda: nn.Conv2d(2, 2, 3, 2, "same"), "needs a stride of 1"),
        (lambda: nn.Conv2d(2, 2, 3, padding="full"), "'same', 'valid'"),
        (lambda: nn.Conv2d(2, 2, 3, padding_mode="mirror"), "padding_mode"),
        (lambda: nn.Conv2d(3, 2, 3)(IMAGE), r"conv2d: input must have 3 channels"),
        (lambda: nn.Conv2d(2, 2, 5)(IMAGE), "conv2d"),
        (lambda: nn.Conv1d(2, 2, 3)(IMAGE), "conv1d: input must have 2 or 3 dimensions"),
        (lambda: nn.Conv3d(2, 2, 1)(IMAGE), r"conv3d: input must have 2 channels in dimension 0"),
        (
            lambda: F.max_pool3d(IMAGE, (1, 1)),
            "max_pool3d: the kernel size must be one integer or 3",
        ),
        (lambda: F.avg_pool1d(IMAGE[0], 5), r"size \(5,\) is larger .* shape \(2, 4, 4\)"),
        (lambda: nn.ConvTranspose2d(2, 2, 3, padding_mode="reflect"), "padding_mode"),
        (lambda: nn.ConvTranspose2d(2, 2, 3, 2)(IMAGE, (9, 11)), "can become 9 to 10"),
        (lambda: nn.MaxPool2d(2)(IMAGE[0, 0]), "max_pool2d: input must have 3 or 4"),
        (lambda: nn.GroupNorm(3, 4), "num_groups"),
        (lambda: nn.LayerNorm(3)(IMAGE), r"\(1, 2, 4, 4\)"),
        (lambda: nn.InstanceNorm2d(2)(IMAGE[..., :1, :1]), "no variance"),
        (lambda: F.batch_norm(IMAGE, None, None), "running_mean and running_var"),
        (lambda: nn.Dropout(1.5), "between 0 and 1"),
        (lambda: F.dropout(IMAGE, -0.1, training=False), "between 0 and 1"),
        (lambda: nn.GELU("fast"), "approximate"),
        (lambda: nn.GLU(0)(IMAGE), "cannot halve"),
        (lambda: nn.PReLU(3)(IMAGE), r"weight must have shape \(2,\)"),
        (lambda: nn.MultiheadAttention(6, 4), "num_heads"),
        (lambda: nn.TransformerEncoderLayer(4, 2, activation="swish"), "'relu', 'gelu'"),
        (lambda: nn.TransformerEncoder(nn.Identity(), 1, enable_nested_tensor=True), "nested"),
        (lambda: F.interpolate(IMAGE), "either size or scale_factor"),
        (lambda: F.interpolate(IMAGE, 2, mode="linear"), "3 dimensions"),
        (lambda: F.interpolate(IMAGE, 2, align_corners=True), "takes no align_corners"),
        (lambda: F.interpolate(IMAGE, scale_factor=0.1), "cannot resize"),
        (lambda: F.pixel_shuffle(IMAGE, 2), "channel count"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.LSTM(4, 2)(IMAGE[0].numpy()), "LSTM: input must be a tensor, got ndarray"),
        (lambda: F.cross_entropy(IMAGE[0, 0], [0] * 4), "cross_entropy: target must be a tensor"),
        (lambda: F.nll_loss(IMAGE[0, 0], [0] * 4), "nll_loss: target must be a tensor"),
    ],
)
def test_what_is_no_tensor_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_ids_out_of_range_are_named():
    with pytest.raises(IndexError, match="padding_idx 3"):
        nn.Embedding(3, 2, padding_idx=3)
    for options in ({}, {"max_norm": 1.0}):
        with pytest.raises(IndexError, match="7"):
            nn.Embedding(3, 2, **options)(tg.tensor([0, 7]))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.PixelShuffle(1), (1, 4, 2, 2)),
        (nn.PixelShuffle(2), (1, 4, 1, 1)),
        (nn.PixelUnshuffle(1), (1, 4, 2, 2)),
        (nn.PixelUnshuffle(2), (1, 1, 2, 2)),
    ],
)
def test_a_pixel_shuffle_that_moves_nothing_still_copies(layer, shape):
    x = tg.zeros(shape)
    layer(x).add_(1)
    assert not x.any()
