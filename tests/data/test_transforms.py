"""Image transforms, on single images and on the stacks that a DataLoader hands them."""

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import transforms as T
from tinygrad_like.utils._shortcuts import batch_transform_of

PIXELS = np.arange(1, 41, dtype=np.uint8).reshape(2, 4, 5)


@pytest.fixture(autouse=True)
def seed():
    tg.manual_seed(0)


def apply(transform, pixels=PIXELS):
    return transform(tg.tensor(pixels)).numpy()


@pytest.fixture(params=["one by one", "as a batch"])
def draws(request):
    """Many results of a random transform on one image."""

    def draw(transform, count=400):
        images = tg.tensor(PIXELS).expand(count, *PIXELS.shape)
        if request.param == "as a batch":
            return batch_transform_of(transform)(images).numpy()
        return tg.stack([transform(image) for image in images]).numpy()

    return draw


def test_to_tensor_scales_bytes_and_puts_channels_first():
    expected = PIXELS.astype(np.float32) / 255
    for image in (tg.tensor(PIXELS), PIXELS.transpose(1, 2, 0)):
        np.testing.assert_allclose(T.ToTensor()(image).numpy(), expected, 1e-6, strict=True)
    for image in (tg.tensor(PIXELS[0]), PIXELS[0]):
        np.testing.assert_allclose(T.ToTensor()(image).numpy(), expected[:1], 1e-6, strict=True)
    assert T.ToTensor()(np.full((1, 1), 3.0)).tolist() == [[[3.0]]]


@pytest.mark.parametrize("inplace", [False, True])
def test_normalize_works_by_channel(inplace):
    image = tg.ones(2, 1, 1)
    result = T.Normalize((0, 2), (4, 0.5), inplace)(image)
    assert result.tolist() == [[[0.25]], [[-2]]]
    assert tg.equal(image, result) == inplace


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
@pytest.mark.parametrize(
    ("padding", "rows", "columns"),
    [(1, (1, 1), (1, 1)), ((1, 2), (2, 2), (1, 1)), ((0, 1, 2, 3), (1, 3), (0, 2))],
)
def test_pad(mode, padding, rows, columns):
    fill = {"constant_values": 9} if mode == "constant" else {}
    expected = np.pad(PIXELS, ((0, 0), rows, columns), mode, **fill)
    np.testing.assert_array_equal(apply(T.Pad(padding, 9, mode)), expected, strict=True)
    np.testing.assert_array_equal(apply(T.Pad(padding, 9, mode), PIXELS[0]), expected[0])


def test_center_crop():
    np.testing.assert_array_equal(apply(T.CenterCrop((2, 3))), PIXELS[:, 1:3, 1:4])
    padded = np.pad(PIXELS, ((0, 0), (1, 2), (1, 1)))
    np.testing.assert_array_equal(apply(T.CenterCrop(7)), padded)


def test_random_crop_gives_every_window_and_no_other(draws):
    padded = np.pad(PIXELS, ((0, 0), (1, 1), (1, 1)))
    windows = {padded[:, y : y + 4, x : x + 4].tobytes() for y in range(3) for x in range(4)}
    assert {crop.tobytes() for crop in draws(T.RandomCrop(4, padding=1))} == windows


def test_random_crop_pads_if_needed():
    assert apply(T.RandomCrop((6, 2), pad_if_needed=True)).shape == (2, 6, 2)


@pytest.mark.parametrize(("flip", "axis"), [(T.RandomHorizontalFlip, 2), (T.RandomVerticalFlip, 1)])
def test_each_image_flips_with_probability_p(draws, flip, axis):
    results = draws(flip(p=0.25))
    flipped = (results == np.flip(PIXELS, axis)).all((1, 2, 3))
    assert (results[~flipped] == PIXELS).all()
    assert flipped.mean() == pytest.approx(0.25, abs=0.08)


def test_rotation_is_anticlockwise_and_fills_the_corners(draws):
    square = PIXELS[:, :, :4]
    np.testing.assert_array_equal(
        apply(T.RandomRotation((90, 90)), square), np.rot90(square, axes=(1, 2))
    )
    np.testing.assert_array_equal(apply(T.RandomRotation(0)), PIXELS)
    assert apply(T.RandomRotation((45, 45), fill=99))[0, 0, 0] == 99
    assert len({image.tobytes() for image in draws(T.RandomRotation(180), 50)}) > 10


def test_resize():
    assert apply(T.Resize(8)).shape == (2, 8, 10)
    assert apply(T.Resize((1, 4)), np.uint8([[0, 100]])).tolist() == [[0, 25, 75, 100]]
    assert apply(T.Resize(1), np.float32([[0, 1], [2, 5]])).tolist() == [[2]]


def test_a_batch_gives_what_its_images_give():
    steps = [T.Pad(1), T.Resize(9), T.CenterCrop(5), T.ToTensor(), T.Normalize(0.5, 0.25)]
    pipeline, images = T.Compose(steps), tg.tensor(PIXELS)
    expected = tg.stack([pipeline(image) for image in images])
    assert tg.equal(batch_transform_of(pipeline)(images), expected)
    assert batch_transform_of(T.Compose([*steps, T.Lambda(tg.flatten)])) is None


def test_compose_runs_in_order_and_describes_itself():
    assert T.Compose([T.Lambda(abs), str])(-3) == "3"
    described = repr(T.Compose([T.RandomVerticalFlip()]))
    assert described == "Compose(transforms=[RandomVerticalFlip(p=0.5)])"


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: T.Compose([T.ToTensor]), TypeError, r"ToTensor\(...\)"),
        (lambda: T.Lambda(3), TypeError, "function"),
        (lambda: T.ToTensor()("digit.png"), TypeError, "ToTensor.*str"),
        (lambda: T.ToTensor()(tg.zeros(784)), tg.ShapeError, "784"),
        (lambda: T.Normalize(0, (1, 0)), ValueError, "std"),
        (lambda: apply(T.Normalize(0, 1)), tg.DTypeError, "ToTensor"),
        (lambda: T.Normalize([0] * 3, [1] * 3)(tg.ones(1, 2, 2)), tg.ShapeError, "3 means"),
        (lambda: apply(T.RandomCrop(5)), tg.ShapeError, "pad_if_needed"),
        (lambda: T.RandomCrop(2, padding=(1, 2, 3)), ValueError, "padding"),
        (lambda: T.Pad(1, padding_mode="wrap"), ValueError, "wrap"),
        (lambda: T.Resize(0), ValueError, "size"),
        (lambda: T.RandomHorizontalFlip(50), ValueError, "probability"),
        (lambda: T.RandomRotation(-5), ValueError, "degrees"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
