"""Image transforms with torchvision's names.

They work on tensors of shape (..., height, width). A PIL image, or a NumPy array of shape
(height, width) or (height, width, channels), is first made such a tensor. Each transform is
written for a stack of images, so that a DataLoader can apply it to a whole batch at once.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._precision import widened
from tinygrad_like.utils._shortcuts import BatchTransform, batch_transform_of

__all__ = [
    "CenterCrop",
    "Compose",
    "Lambda",
    "Normalize",
    "Pad",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomRotation",
    "RandomVerticalFlip",
    "Resize",
    "ToTensor",
]

Sizes = int | Sequence[int]


class _Transform:
    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(options)})"


class Compose(_Transform):
    """Apply several transforms in turn."""

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        self.transforms = list(transforms)
        for transform in self.transforms:
            if isinstance(transform, type) and issubclass(transform, _Transform):
                raise TypeError(f"Compose: got a class; write {transform.__name__}(...)")

    def __call__(self, image: Any) -> Any:
        return _apply_in_turn(self.transforms, image)

    def _batched(self) -> BatchTransform | None:
        steps = [batch_transform_of(transform) for transform in self.transforms]
        return None if None in steps else functools.partial(_apply_in_turn, steps)


class Lambda(_Transform):
    """Apply any function to one image at a time."""

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        if not callable(lambd):
            raise TypeError(f"Lambda: expected a function, got {type(lambd).__name__}")
        self.lambd = lambd

    def __call__(self, image: Any) -> Any:
        return self.lambd(image)


class _ImageTransform(_Transform):
    """A transform of a stack of images, each with its own random choices."""

    def __call__(self, image: Any) -> Tensor:
        return self._apply(_as_image(type(self).__name__, image).unsqueeze(0))[0]

    def _batched(self) -> BatchTransform:
        return self._apply

    def _apply(self, images: Tensor) -> Tensor:
        raise NotImplementedError


class ToTensor(_ImageTransform):
    """Give an image the shape (channels, height, width), and turn bytes into floats in [0, 1]."""

    def _apply(self, images: Tensor) -> Tensor:
        if images.dim() == 3:
            images = images.unsqueeze(1)
        if images.dtype == _C.uint8:
            return images / 255
        return images.float() if images.dtype == _C.bool else images


class Normalize(_ImageTransform):
    """Subtract `mean` and divide by `std`, given for each channel or once for all."""

    def __init__(
        self, mean: float | Sequence[float], std: float | Sequence[float], inplace: bool = False
    ) -> None:
        if (_C.as_tensor(std) == 0).any():
            raise ValueError(f"Normalize: std is divided by, so it cannot be 0; got {std}")
        self.mean = mean
        self.std = std
        self.inplace = inplace

    def _apply(self, images: Tensor) -> Tensor:
        if not images.is_floating_point():
            raise _C.DTypeError(f"Normalize: needs floats, got {images.dtype}; put ToTensor first")
        wide = widened(images)
        mean, std = (
            _C.as_tensor(values, dtype=wide.dtype, device=images.device).reshape(-1, 1, 1)
            for values in (self.mean, self.std)
        )
        if images.dim() < 4 or not {len(mean), len(std)} <= {1, images.shape[-3]}:
            raise _C.ShapeError(
                f"Normalize: {len(mean)} means and {len(std)} stds do not fit an image of shape "
                f"{tuple(images.shape[1:])}; give one for each channel of (channels, height, width)"
            )
        if not self.inplace:
            return ((wide - mean) / std).to(images.dtype)
        wide.sub_(mean).div_(std)
        return images if wide is images else images.copy_(wide)


class Pad(_ImageTransform):
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom)."""

    def __init__(self, padding: Sizes, fill: float = 0, padding_mode: str = "constant") -> None:
        _check_padding("Pad", padding, padding_mode)
        self.padding = padding
        self.fill = fill
        self.padding_mode = padding_mode

    def _apply(self, images: Tensor) -> Tensor:
        return _pad(images, self.padding, self.fill, self.padding_mode)


class CenterCrop(_ImageTransform):
    """Cut out the middle, of one size or (height, width). A smaller image is padded with 0."""

    def __init__(self, size: Sizes) -> None:
        self.size = _height_and_width("CenterCrop", size)

    def _apply(self, images: Tensor) -> Tensor:
        (height, width), (old_height, old_width) = self.size, images.shape[-2:]
        tall, wide = max(height - old_height, 0), max(width - old_width, 0)
        if tall or wide:
            images = _pad(images, (wide // 2, tall // 2, wide - wide // 2, tall - tall // 2))
        top, left = round((images.shape[-2] - height) / 2), round((images.shape[-1] - width) / 2)
        return images[..., top : top + height, left : left + width]


class RandomCrop(_ImageTransform):
    """Pad as `Pad` does, then cut out a window of `size` at a random place."""

    def __init__(
        self,
        size: Sizes,
        padding: Sizes | None = None,
        pad_if_needed: bool = False,
        fill: float = 0,
        padding_mode: str = "constant",
    ) -> None:
        _check_padding("RandomCrop", 0 if padding is None else padding, padding_mode)
        self.size = _height_and_width("RandomCrop", size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = padding_mode

    def _apply(self, images: Tensor) -> Tensor:
        height, width = self.size
        if self.padding is not None:
            images = _pad(images, self.padding, self.fill, self.padding_mode)
        lacking = (max(width - images.shape[-1], 0), max(height - images.shape[-2], 0))
        if any(lacking):
            if not self.pad_if_needed:
                raise _C.ShapeError(
                    f"RandomCrop: cannot cut {self.size} out of {tuple(images.shape[-2:])}; "
                    "add padding, or pass pad_if_needed=True"
                )
            images = _pad(images, lacking, self.fill, self.padding_mode)
        count = len(images)
        tops = _C.randint(0, images.shape[-2] - height + 1, (count, 1, 1))
        lefts = _C.randint(0, images.shape[-1] - width + 1, (count, 1, 1))
        return _pick_pixels(images, tops + _C.arange(height).unsqueeze(1), lefts + _C.arange(width))


class _RandomFlip(_ImageTransform):
    _dim: int

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: p is a probability, in [0, 1]; got {p}")
        self.p = p

    def _apply(self, images: Tensor) -> Tensor:
        draws = _C.rand(len(images), *[1] * (images.dim() - 1), device=images.device)
        return images.flip(self._dim).where(draws < self.p, images)


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right, with probability `p`."""

    _dim = -1


class RandomVerticalFlip(_RandomFlip):
    """Turn upside down, with probability `p`."""

    _dim = -2


class RandomRotation(_ImageTransform):
    """Turn anticlockwise by a random angle within ±`degrees`, or within (least, most).

    Each pixel takes the value of the nearest one, or `fill` if that lies outside the image.
    """

    def __init__(self, degrees: float | Sequence[float], *, fill: float = 0) -> None:
        self.degrees = list(degrees) if isinstance(degrees, Sequence) else [-degrees, degrees]
        if len(self.degrees) != 2 or not self.degrees[0] <= self.degrees[1]:
            raise ValueError(
                f"RandomRotation: degrees must be 0 or more, or (least, most); got {degrees}"
            )
        self.fill = fill

    def _apply(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        least, most = map(math.radians, self.degrees)
        angles = least + (most - least) * _C.rand(len(images), 1, 1)
        middle_row, middle_column = (height - 1) / 2, (width - 1) / 2
        y, x = _C.arange(height).unsqueeze(1) - middle_row, _C.arange(width) - middle_column
        rows = (x * angles.sin() + y * angles.cos() + middle_row).round().long()
        columns = (x * angles.cos() - y * angles.sin() + middle_column).round().long()
        # Whatever comes from outside lands on a border of `fill`, one pixel wide.
        bordered = _pad(images, 1, self.fill)
        return _pick_pixels(bordered, rows.clamp(-1, height) + 1, columns.clamp(-1, width) + 1)


class Resize(_ImageTransform):
    """Scale to (height, width), or so that the shorter side is `size`, by bilinear filtering."""

    def __init__(self, size: Sizes, *, antialias: bool = True) -> None:
        _height_and_width("Resize", size)
        self.size = size
        self.antialias = antialias

    def _apply(self, images: Tensor) -> Tensor:
        old_height, old_width = images.shape[-2:]
        height, width = _height_and_width("Resize", self.size)
        if len(_as_tuple(self.size)) == 1:
            shorter = min(old_height, old_width)
            height, width = height * old_height // shorter, width * old_width // shorter
        if (height, width) == (old_height, old_width):
            return images
        down, across = self._filter(old_height, height), self._filter(old_width, width)

        def resize(planes: Tensor) -> Tensor:
            return down.to(planes.device) @ (planes.double() @ across.to(planes.device).T)

        if not images.is_floating_point():
            return resize(images).round().to(images.dtype)
        if _C.all_true(images.isfinite()):
            return resize(images).to(images.dtype)
        # The filters' zeros would spread one such pixel over the whole image, as NaN.
        resized = resize(images.nan_to_num(0, 0, 0))
        for value in (math.inf, -math.inf):
            reached = resize((images == value) | images.isnan()) > 0
            resized = resized + _C.where(reached, value, 0.0)
        return resized.to(images.dtype)

    def _filter(self, old: int, new: int) -> Tensor:
        """How much each old pixel adds to each new one: a triangle, wider when shrinking."""
        scale = old / new
        centres = (_C.arange(new, dtype=_C.float64).unsqueeze(1) + 0.5) * scale - 0.5
        reach = max(scale, 1) if self.antialias else 1
        weights = (1 - (_C.arange(old) - centres).abs() / reach).clamp(min=0)
        return weights / weights.sum(1, keepdim=True)


def _apply_in_turn(transforms: Iterable[Any], image: Any) -> Any:
    for transform in transforms:
        image = transform(image)
    return image


def _as_image(owner: str, image: object) -> Tensor:
    if not isinstance(image, Tensor):
        if not hasattr(image, "__array_interface__"):
            raise TypeError(
                f"{owner}: expected a tensor, NumPy array or PIL image, got {type(image).__name__}"
            )
        pixels = np.asarray(image)
        image = _C.tensor(pixels.transpose(2, 0, 1) if pixels.ndim == 3 else pixels)
    if image.dim() < 2:
        raise _C.ShapeError(
            f"{owner}: an image needs a height and a width, got shape {tuple(image.shape)}"
        )
    return image


def _as_tuple(sizes: Sizes) -> tuple[int, ...]:
    return tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)


def _height_and_width(owner: str, size: Sizes) -> tuple[int, int]:
    sides = _as_tuple(size)
    if len(sides) not in (1, 2) or not all(hasattr(n, "__index__") and n > 0 for n in sides):
        raise ValueError(f"{owner}: size must be a positive int or (height, width), got {size!r}")
    return sides[0], sides[-1]


_PADDING_MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect"}


def _check_padding(owner: str, padding: Sizes, mode: str) -> None:
    if len(_as_tuple(padding)) not in (1, 2, 4):
        raise ValueError(f"{owner}: padding must be 1, 2 or 4 widths, got {padding!r}")
    if mode not in _PADDING_MODES:
        raise ValueError(f"{owner}: padding_mode must be in {list(_PADDING_MODES)}, got {mode!r}")


def _pad(images: Tensor, padding: Sizes, fill: float = 0, mode: str = "constant") -> Tensor:
    left, top, right, bottom = (_as_tuple(padding) * 4)[:4]
    planes = images.flatten(0, -3)
    value = fill if mode == "constant" else None
    padded = _C.pad(planes, (left, right, top, bottom), _PADDING_MODES[mode], value)
    return padded.reshape(*images.shape[:-2], *padded.shape[-2:])


def _pick_pixels(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """result[i, ..., y, x] = images[i, ..., rows[i, y, x], columns[i, y, x]], with broadcasting."""
    count, *channels, height, width = images.shape
    places = (rows * width + columns).to(images.device)
    planes = images.reshape(count, -1, height * width)
    picked = planes.gather(2, places.reshape(count, 1, -1).expand(count, planes.shape[1], -1))
    return picked.reshape(count, *channels, *places.shape[1:])
