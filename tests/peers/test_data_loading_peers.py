"""The data pipeline beside PyTorch's, and image transforms beside PyTorch and Pillow."""

import collections
import inspect

import numpy as np
import pytest
import torch
from PIL import Image

import tinygrad_like as tg
from tinygrad_like import transforms as T

Point = collections.namedtuple("Point", "x y")
PHOTO = np.random.default_rng(0).integers(0, 256, (21, 30, 3), dtype=np.uint8)


def described(value):
    """A batch of either library, as plain Python that shows every type."""
    if isinstance(value, tg.Tensor | torch.Tensor):
        return str(value.dtype).split(".")[1], tuple(value.shape), value.tolist()
    if isinstance(value, dict):
        return type(value), {key: described(field) for key, field in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [described(field) for field in value]
    return value


def tensors(library):
    rows = library.arange(22.0).view(11, 2)
    return library.utils.data.TensorDataset(rows, library.arange(11))


def subset_of_a_join(library):
    return library.utils.data.Subset(tensors(library) + tensors(library), range(20, 1, -2))


def records(library):
    return [
        collections.OrderedDict(
            tensor=library.ones(2) * i,
            array=np.full((2, 1), i, np.uint8),
            scalars=(i, i / 3, i > 2, np.float32(i), np.int32(i), str(i)),
            point=Point(i, [b"bytes", np.float64(i)]),
        )
        for i in range(11)
    ]


@pytest.mark.parametrize("make", [tensors, subset_of_a_join, records])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 4},
        {"batch_size": 4, "drop_last": True},
        {"batch_size": None},
        {"batch_size": 2, "sampler": [5, 0, 5]},
        {"batch_sampler": [[3], [1, 2]]},
        {"batch_size": 3, "num_workers": 2},
    ],
    ids=str,
)
def test_the_same_batches(make, options):
    ours, theirs = (each.utils.data.DataLoader(make(each), **options) for each in (tg, torch))
    assert described(list(ours)) == described(list(theirs))
    assert (len(ours), ours.batch_size) == (len(theirs), theirs.batch_size)


@pytest.mark.parametrize("drop_last", [False, True])
def test_workers_interleave_streams_in_the_same_order(drop_last):
    def batches(data):
        class Shards(data.IterableDataset):
            def __iter__(self):
                worker = data.get_worker_info().id
                return iter(range(100 * worker, 100 * worker + (3, 11)[worker]))

        return described(list(data.DataLoader(Shards(), 2, num_workers=2, drop_last=drop_last)))

    assert batches(tg.utils.data) == batches(torch.utils.data)


@pytest.mark.parametrize("fractions", [[0.8, 0.2], [0.3, 0.3, 0.4], [1 / 7] * 7])
@pytest.mark.parametrize("total", [10, 103, 60_000])
def test_fractions_split_into_the_same_sizes(fractions, total):
    ours, theirs = (each.utils.data.random_split(range(total), fractions) for each in (tg, torch))
    assert list(map(len, ours)) == list(map(len, theirs))


@pytest.mark.parametrize(
    "name", [name for name in tg.utils.data.__all__ if name.endswith(("Loader", "Sampler"))]
)
def test_the_same_arguments_and_defaults(name):
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(getattr(data, name)).parameters.values()]
        for data in (tg.utils.data, torch.utils.data)
    )
    assert ours == [each for each in theirs if each[0] not in ("pin_memory_device", "in_order")]


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("size", [(8, 11), (50, 31), (21, 7)])
def test_resize_matches_interpolate(size, antialias):
    image = T.ToTensor()(PHOTO)
    expected = torch.nn.functional.interpolate(
        torch.tensor(image.numpy())[None], size, mode="bilinear", antialias=antialias
    )
    resized = T.Resize(size, antialias=antialias)(image)
    np.testing.assert_allclose(resized.numpy(), expected[0].numpy(), atol=1e-5)


@pytest.mark.parametrize("mode", ["RGB", "L", "1"])
def test_pillow_images_are_read(mode):
    picture = Image.fromarray(PHOTO).convert(mode)
    expected = np.stack([np.array(band.convert("L")) for band in picture.split()]) / 255
    np.testing.assert_allclose(T.ToTensor()(picture).numpy(), expected, rtol=1e-6)


@pytest.mark.parametrize("degrees", [-100, 17, 180])
def test_rotation_matches_pillow(degrees):
    picture = Image.fromarray(PHOTO)
    rotated = T.RandomRotation((degrees, degrees))(picture).permute(1, 2, 0).numpy()
    same = (rotated == np.array(picture.rotate(degrees))).all(-1)
    assert same.mean() > 0.99  # Pillow rounds in fixed point, so a tie may fall the other way
