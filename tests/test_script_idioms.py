"""What PyTorch scripts and notebooks do around the model: devices, old constructors, pictures."""

import io
import itertools
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like.utils.images import make_grid, save_image

TYPES = {
    tg.BoolTensor: tg.bool,
    tg.ByteTensor: tg.uint8,
    tg.CharTensor: tg.int8,
    tg.ShortTensor: tg.int16,
    tg.IntTensor: tg.int32,
    tg.LongTensor: tg.int64,
    tg.HalfTensor: tg.float16,
    tg.BFloat16Tensor: tg.bfloat16,
    tg.FloatTensor: tg.float32,
    tg.DoubleTensor: tg.float64,
}


def test_each_way_to_choose_a_device_agrees():
    assert not tg.xpu.is_available() and not tg.backends.mps.is_available()
    assert tg.accelerator.is_available() == tg.cuda.is_available()
    assert tg.accelerator.device_count() == tg.cuda.device_count()
    expected = tg.device("cuda") if tg.cuda.is_available() else None
    assert tg.accelerator.current_accelerator() == expected
    assert tg.accelerator.current_accelerator(check_available=True) == expected


@pytest.mark.parametrize(("kind", "dtype"), TYPES.items())
def test_typed_constructors_take_data_or_sizes(kind, dtype):
    for make in (kind, tg.ones(1, dtype=dtype).new):
        assert make([1, 0]).tolist() == make(np.array([1.0, 0.0])).tolist() == [1, 0]
        assert make(2, 3).shape == make(tg.Size([2, 3])).shape == (2, 3)
        assert make(3).tolist() == make(np.int64(3)).tolist() == [0, 0, 0]
        assert make().shape == (0,)
        assert make([1]).dtype is make(1).dtype is dtype
        with pytest.raises(TypeError, match="put it in a list"):
            make(3.0)
    assert kind([1], device="cpu").device == tg.device("cpu")


@pytest.mark.parametrize(("kind", "dtype"), TYPES.items())
def test_type_converts_and_names(kind, dtype):
    x = tg.ones(2, dtype=dtype)
    assert [other for other in TYPES if isinstance(x, other)] == [kind]
    assert isinstance(x, kind | None)
    assert x.type() == f"tinygrad_like.{kind.__name__}"
    for spelling in (kind, dtype, x.type(), f"torch.{kind.__name__}"):
        assert tg.ones(2).type(spelling).dtype is dtype


@pytest.mark.parametrize("name", ["float32", "torch.cuda.FloatTensor", "torch.ComplexFloatTensor"])
def test_type_refuses_unknown_names(name):
    with pytest.raises(ValueError, match=name):
        tg.ones(2).type(name)


def test_reversed_gives_a_tensor_with_a_gradient():
    x = tg.tensor([1.0, 2.0, 3.0], requires_grad=True)
    (reversed(x) * tg.tensor([10.0, 20.0, 30.0])).sum().backward()
    assert x.grad.tolist() == [30, 20, 10]


@pytest.fixture
def default_printing():
    yield
    tg.set_printoptions(profile="default")


def test_print_options(default_printing):
    tg.set_printoptions(profile="short")
    assert repr(tg.tensor([0.125, 1.0])) == "tensor([0.12, 1.00])"
    tg.set_printoptions(profile="full", precision=1)
    assert "..." not in repr(tg.zeros(2000)) and repr(tg.tensor([0.26])) == "tensor([0.3])"
    tg.set_printoptions(sci_mode=False)
    assert repr(tg.tensor([1e-6])) == "tensor([0.0])"
    tg.set_printoptions(sci_mode=None)
    assert repr(tg.tensor([1e-6])) == "tensor([1.0e-06])"
    with pytest.raises(ValueError, match="profile"):
        tg.set_printoptions(profile="long")


@pytest.mark.parametrize("density", [False, True])
@pytest.mark.parametrize("limits", [None, (-1.0, 0.5)])
@pytest.mark.parametrize(
    "values", [np.random.default_rng(0).normal(size=(30, 40)), np.full(5, 0.25)]
)
def test_histogram_matches_numpy(values, limits, density):
    ours = tg.tensor(values, requires_grad=True).histogram(7, range=limits, density=density)
    heights, edges = np.histogram(values, 7, range=limits, density=density)
    np.testing.assert_allclose(ours.hist.numpy(), heights, rtol=1e-12)
    np.testing.assert_allclose(ours.bin_edges.numpy(), edges, atol=1e-12)


def test_histogram_keeps_the_dtype_and_takes_no_elements():
    heights, edges = tg.histogram(tg.zeros(0), 2)
    assert (heights.tolist(), edges.tolist()) == ([0, 0], [0, 0.5, 1])
    assert heights.dtype is edges.dtype is tg.float32


@pytest.mark.parametrize(
    "call",
    [
        lambda: tg.histogram(tg.arange(3)),
        lambda: tg.histogram(tg.ones(3), 0),
        lambda: tg.histogram(tg.ones(3), tg.ones(2)),
        lambda: tg.histogram(tg.ones(3), range=(2, 1)),
        lambda: tg.histogram(tg.tensor([1.0, tg.nan])),
        lambda: tg.histogram(tg.tensor([1.0, tg.inf])),
    ],
)
def test_histogram_refuses_bad_input(call):
    with pytest.raises((TypeError, ValueError), match="histogram"):
        call()


def test_a_grid_fills_rows_and_pads_around_each_image():
    images = tg.arange(1.0, 7.0).view(3, 1, 1, 2)
    expected = [
        [9, 9, 9, 9, 9, 9, 9],
        [9, 1, 2, 9, 3, 4, 9],
        [9, 9, 9, 9, 9, 9, 9],
        [9, 5, 6, 9, 9, 9, 9],
        [9, 9, 9, 9, 9, 9, 9],
    ]
    for given in (images, list(images)):
        assert make_grid(given, nrow=2, padding=1, pad_value=9).tolist() == [expected] * 3
    assert make_grid(images[0, 0]).tolist() == [[[1, 2]]] * 3


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0.25, 1, 1]),
        ({"scale_each": True}, [0, 1, 0, 0]),
        ({"value_range": (2, 6)}, [0, 0, 0.75, 0.75]),
    ],
)
def test_a_grid_normalises_a_copy(options, expected):
    images = tg.tensor([1.0, 2.0, 5.0, 5.0]).view(2, 1, 1, 2)
    assert make_grid(images, padding=0, normalize=True, **options)[0, 0].tolist() == expected
    assert images.flatten().tolist() == [1, 2, 5, 5]


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((4,), {}),
        ((0, 1, 2, 2), {}),
        ((2, 2), {"nrow": 0}),
        ((2, 2), {"scale_each": True}),
        ((2, 2), {"normalize": True, "value_range": (1, 1)}),
    ],
)
def test_a_grid_refuses_bad_input(shape, options):
    with pytest.raises(ValueError, match="make_grid"):
        make_grid(tg.ones(shape), **options)


def test_a_saved_image_has_rounded_and_clipped_pixels(tmp_path):
    pillow = pytest.importorskip("PIL.Image", reason="save_image needs Pillow")
    colours = tg.tensor([-1.0, 0.5, 2.0], requires_grad=True).view(3, 1, 1)
    buffer = io.BytesIO()
    save_image(colours, tmp_path / "colour.png")
    save_image(colours, buffer, format="png")
    for source in (tmp_path / "colour.png", buffer):
        with pillow.open(source) as image:
            assert np.array(image).tolist() == [[[0, 128, 255]]]
    with pytest.raises(TypeError, match="divide bytes by 255"):
        save_image(tg.ones(2, 2, dtype=tg.uint8), buffer, format="png")


def test_image_utilities_need_no_import_of_their_own():
    source = "import tinygrad_like as tg; tg.utils.images.make_grid(tg.ones(2, 2))"
    subprocess.run([sys.executable, "-c", source], check=True)


def test_saving_an_image_without_pillow_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*\[images\]"):
        save_image(tg.ones(2, 2), io.BytesIO(), format="png")


def test_a_histogram_of_a_list_names_the_mend():
    with pytest.raises(TypeError, match="input must be a tensor"):
        tg.histogram([1.0, 2.0])


def test_a_bigram_net_written_by_hand_learns_the_counted_frequencies():
    generator = tg.Generator().manual_seed(0)
    text = tg.multinomial(tg.tensor([1.0, 2.0, 4.0]), 200, replacement=True, generator=generator)
    counts = tg.zeros((3, 3), dtype=tg.int32)
    for first, second in itertools.pairwise(text):
        counts[first, second] += 1
    weights = tg.randn((3, 3), generator=generator, requires_grad=True)
    for _ in range(500):
        odds = (F.one_hot(text[:-1], num_classes=3).float() @ weights).exp()
        probabilities = odds / odds.sum(1, keepdims=True)
        weights.grad = None
        (-probabilities[range(199), text[1:]].log().mean()).backward()
        weights.data += -3 * weights.grad
    assert tg.allclose(weights.softmax(1), counts / counts.sum(1, keepdim=True), atol=1e-4)
