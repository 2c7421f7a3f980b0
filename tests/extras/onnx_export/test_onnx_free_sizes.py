"""Files with free axes, at sizes that the export tried and at sizes that it did not."""

import math

import pytest
from onnx_support import BATCH, File

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn

IMAGE = {"input": {2: "height", 3: "width"}}
SIDES = [(1, 1), (2, 3), (5, 4), (7, 8), (16, 16), (45, 301), (41, 37), (73, 38), (170, 59)]
LENGTHS = [*range(1, 13), 37, 70, 101, 170, 333, 1003]


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


def check_where_it_runs(file, inputs):
    """Like the model, a file need not take the smallest sizes."""
    for x in inputs[:-3]:
        try:
            file.model(x)
        except (tg.ShapeError, IndexError):
            continue
        file.check(x, note=x.shape)
    for x in inputs[-3:]:
        file.check(x, note=x.shape)


def padded_like(x, other, mode="constant"):
    down, across = other.shape[2] - x.shape[2], other.shape[3] - x.shape[3]
    return F.pad(x, (across // 2, across - across // 2, down // 2, down - down // 2), mode)


def cropped_to(x, height, width):
    top, left = (x.shape[2] - height) // 2, (x.shape[3] - width) // 2
    return x[:, :, top : top + height, left : left + width]


def padded_to_eights(x, mode):
    return F.pad(x, (0, -x.shape[3] % 8, 0, -x.shape[2] % 8), mode)


def coordinates(x):
    rows, columns = (tg.linspace(-1, 1, n) for n in x.shape[2:])
    return x + rows[:, None] * columns


def there_and_back(x):
    return UP(F.conv2d(x, WEIGHT, stride=2, padding=1), output_size=x.shape)


UP = nn.ConvTranspose2d(2, 2, 3, 2, 1)
WEIGHT = tg.linspace(-1, 1, 36).view(2, 2, 3, 3)
ON_IMAGES = {
    "pool and upsample": nn.Sequential(nn.MaxPool2d(2), nn.Upsample(scale_factor=2)),
    "to a fixed size": nn.Upsample((8, 8)),
    "by a decimal": lambda x: F.interpolate(x, scale_factor=(0.7, 1.25), mode="bilinear"),
    "nearly doubled": nn.Upsample(scale_factor=(2.1, 1.1)),
    "corners": nn.Upsample((7, 5), mode="bicubic", align_corners=True),
    "to another's size": lambda x: (
        x + F.interpolate(x[..., ::3, ::2], x.shape[2:], mode="bilinear")
    ),
    "crop": lambda x: x[..., 3:-2],
    "strided slices": lambda x: x[..., 1:-4:2, ::3] * 2,
    "centre square": lambda x: cropped_to(x, *[min(x.shape[2:])] * 2),
    "centre crop": tg.transforms.CenterCrop((8, 11)),
    "ceil max": lambda x: F.max_pool2d(x, 3, 2, ceil_mode=True, return_indices=True),
    "ceil max that may miss": lambda x: F.max_pool2d(x, 2, 3, 1, 1, True, True),
    "ceil average": lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
    "ceil average inside": lambda x: F.avg_pool2d(x, 2, 2, 1, True, False),
    "divisor": lambda x: F.avg_pool2d(x, 2, divisor_override=x.shape[2]),
    "whole window": lambda x: (F.avg_pool2d(x, x.shape[2:]), F.max_pool2d(x, (x.shape[2], 1))),
    "square window": lambda x: F.avg_pool2d(x, x.shape[3]),
    "adaptive": lambda x: (F.adaptive_avg_pool2d(x, (3, 7)), *F.adaptive_max_pool2d(x, 2, True)),
    "strided convolutions": lambda x: (
        F.conv2d(x, WEIGHT, stride=3, padding=1).flatten(2).softmax(2)
    ),
    "output size": there_and_back,
    "zeros to a multiple": lambda x: F.pixel_unshuffle(padded_to_eights(x, "constant"), 8),
    "mirror to a multiple": lambda x: padded_to_eights(x, "reflect"),
    "edges all round": lambda x: padded_like(x, padded_to_eights(x, "constant"), "replicate"),
    "by a difference": lambda x: x + padded_like(F.interpolate(x[..., ::4, ::4], None, 4), x),
    "statistics": lambda x: (y := x[..., ::2, 1:]) / y.std((2, 3), keepdim=True),
    "coordinates": coordinates,
}


@pytest.mark.parametrize("function", ON_IMAGES.values(), ids=ON_IMAGES)
def test_free_height_and_width(function):
    file = File(function, tg.randn(1, 2, 16, 16), dynamic_axes=IMAGE, verify=True)
    check_where_it_runs(file, [tg.randn(1, 2, *sides) for sides in SIDES])


@pytest.mark.parametrize("axes", [1, 3])
def test_free_sides_of_signals_and_volumes(axes):
    def layer(name, *args, **kwargs):
        return getattr(nn, f"{name}{axes}d")(*args, **kwargs)

    tg.manual_seed(0)
    model = nn.Sequential(
        *(
            layer("Conv", 2, 3, 3, padding=1),
            layer("MaxPool", 2),
            layer("ConvTranspose", 3, 2, 2, 2),
        ),
        *(layer("AvgPool", 3, 2, 1, ceil_mode=True), layer("AdaptiveMaxPool", 2)),
    )
    free = {"input": {0: "batch"} | {2 + i: f"side{i}" for i in range(axes)}}
    file = File(model, tg.randn(2, 2, *[12] * axes), dynamic_axes=free)
    for sides in [(9, 14, 8), (17, 8, 11)]:
        file.check(tg.randn(3, 2, *sides[:axes]))
    assert file.ops[:3] == ["Conv", "MaxPool", "ConvTranspose"]


ON_ROWS = {
    "first half": lambda x: x[: len(x) // 2],
    "middle third": lambda x: x[len(x) // 3 : 2 * len(x) // 3] + 1,
    "a share in floats": lambda x: x[: int(len(x) * 0.7)],
    "a share in integers": lambda x: x[len(x) * 7 // 10 :],
    "first two": lambda x: x[:2] * 2,
    "at most": lambda x: x[:100].mean(0) + x[:1000].mean(0),
    "last eight": lambda x: x[-8:].flip(0),
    "the rest": lambda x: x[10:],
    "middle row": lambda x: x[len(x) // 2],
    "whole blocks": lambda x: x[: len(x) // 4 * 4].view(-1, 4, 3).sum(1),
    "padded if need be": lambda x: F.pad(x, (0, 0, 0, 4 - len(x) % 4)) if len(x) % 4 else x,
    "chunks": lambda x: x.chunk(2)[0].sum(0),
    "windows": lambda x: x.unfold(0, 4, 3).sum(2),
    "rolled": lambda x: x.roll(5, 0),
    "best few": lambda x: x.topk(min(5, len(x)), 0).values,
    "square grid": lambda x: x[: math.isqrt(len(x))] * 2,
    "windows of the last pairs": lambda x: (x[:, :1] * x[:, 1])[-2:].unfold(1, 2, 1),
    "median": lambda x: x.median(0).values,
    "sizes as a tensor": lambda x: x / tg.tensor(x.shape).sum().log(),
    "fixed dim squeezed": lambda x: x[:, :1].squeeze(1),
}


@pytest.mark.parametrize("function", ON_ROWS.values(), ids=ON_ROWS)
def test_free_length(function):
    file = File(function, tg.randn(8, 3), dynamic_axes=BATCH, verify=True)
    check_where_it_runs(file, [tg.randn(length, 3) for length in LENGTHS])


class UNet(nn.Module):
    def __init__(self, padding, make_up, join, depth=2):
        super().__init__()

        def block(inputs):
            return nn.Sequential(nn.Conv2d(inputs, 2, 3, 1, padding), nn.BatchNorm2d(2), nn.Tanh())

        self.downs = nn.ModuleList(block(2) for _ in range(depth))
        self.ups = nn.ModuleList(make_up() for _ in range(depth))
        self.blocks = nn.ModuleList(block(4) for _ in range(depth))
        self.join = join

    def forward(self, x):
        skips = []
        for down in self.downs:
            skips.append(down(x))
            x = F.max_pool2d(skips[-1], 2)
        for up, block in zip(self.ups, self.blocks, strict=True):
            x = block(tg.cat(self.join(up(x), skips.pop()), 1))
        return x


def transposed():
    return nn.ConvTranspose2d(2, 2, 2, 2)


def bilinear():
    return nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)


def resized_if_need_be(x, skip):
    if x.shape != skip.shape:
        x = F.interpolate(x, skip.shape[2:], mode="bilinear")
    return x, skip


U_NETS = {
    "cropped": (0, transposed, lambda x, skip: (x, cropped_to(skip, *x.shape[2:]))),
    "padded": (1, bilinear, lambda x, skip: (padded_like(x, skip), skip)),
    "resized": (1, transposed, resized_if_need_be),
}


@pytest.mark.parametrize("settings", U_NETS.values(), ids=U_NETS)
def test_u_net(settings):
    axes = {"input": {0: "batch", 2: "height", 3: "width"}}
    file = File(UNet(*settings).eval(), tg.randn(1, 2, 32, 32), dynamic_axes=axes, verify=True)
    shapes = [(1, 8, 8), (2, 13, 19), (1, 64, 64), (1, 75, 83), (3, 102, 61), (2, 72, 141)]
    check_where_it_runs(file, [tg.randn(batch, 2, *sides) for batch, *sides in shapes])


def test_a_share_that_floats_may_round_down_is_right_or_raises():
    file = File(
        lambda x: (y := x[3::7] * 2)[: math.floor(len(y) * 0.7)], tg.randn(8), dynamic_axes=BATCH
    )
    file.check(tg.randn(7 * 89))
    with pytest.raises(Exception, match="out of data bounds"):
        file(tg.randn(7 * 90))


def test_a_size_that_shrinks_only_at_the_least_input_is_not_declared_fixed():
    file = File(lambda x: x[:2], tg.randn(8, 3), dynamic_axes=BATCH)
    assert file.session.get_outputs()[0].shape == ["output_0", 3]


def test_other_sizes_are_not_computed():
    seen = []

    def function(x):
        seen.append(tg._C.place_of(y := x.exp())[0].size)
        return y

    File(function, tg.ones(1, 2**22), dynamic_axes=BATCH)
    assert max(seen) > 2**38
