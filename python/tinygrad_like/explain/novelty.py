"""Telling when an input is unlike the training data."""

import math
from collections.abc import Callable
from typing import Any, Self

from tinygrad_like import _C
from tinygrad_like._C import Generator, Tensor
from tinygrad_like._common._checks import require_count
from tinygrad_like._tabular._cells import column_names, epsilons
from tinygrad_like._tabular._neighbors import Index
from tinygrad_like._tabular._scaling import Scaling, row_blocks
from tinygrad_like.explain import _models
from tinygrad_like.explain._inputs import in_column_order, to_floats

BATCH = 256  # inputs that `features` gets at a time
BLOCK = 4096  # inputs that are scored at a time
FARTHEST = 1e12  # in standard deviations; it keeps every score finite


class NoveltyDetector:
    """Scores an input by its distance from the nearest training inputs, and flags the far ones.

    How far is too far is learnt from held-out inputs, so that on average at most `false_alarms`
    of the inputs that do come from the training distribution are flagged. `features` is a Module
    or a function whose outputs are compared in place of the inputs, such as a hidden layer.
    """

    def __init__(
        self,
        false_alarms: float = 0.05,
        *,
        neighbors: int = 5,
        features: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        if not 0 < false_alarms < 1:
            raise ValueError(f"false_alarms is a share between 0 and 1; got {false_alarms!r}")
        require_count(self, "neighbors", neighbors)
        self.false_alarms = false_alarms
        self.neighbors = neighbors
        self.features = features
        self._known: _Known | None = None

    def fit(self, train: Any, held_out: Any = None, *, generator: Generator | None = None) -> Self:
        """Remembers `train`, and calibrates on `held_out`: by default a random fifth of `train`."""
        given, columns = train, column_names(train)
        train = _batch(train, "train")
        if held_out is None:
            order = _C.randperm(len(train), generator=generator)
            held_out, train = train[order[: len(train) // 5]], train[order[len(train) // 5 :]]
        else:
            held_out = _batch(in_column_order(held_out, columns, "held_out"), "held_out", train)
        self._check_sizes(train, held_out)
        described = self._described(train)
        known = _Known(
            described, epsilons(given if self.features is None else described, described)
        )
        usual = known.distances(self._described(held_out), self.neighbors).sort().values
        self._known, self._usual, self._columns = known, usual, columns
        self._example = train[:1].clone()
        return self

    @property
    def threshold(self) -> float:
        """The score above which an input is flagged."""
        self._fitted()
        allowed = math.floor(self.false_alarms * (len(self._usual) + 1))
        return float(self._usual[-allowed])

    def score(self, inputs: Any) -> Tensor:
        """Each input's mean distance from its nearest training inputs, in standard deviations."""
        known = self._fitted()
        inputs = _batch(in_column_order(inputs, self._columns, "inputs"), "inputs", self._example)
        return known.distances(self._described(inputs), self.neighbors)

    def p_value(self, inputs: Any) -> Tensor:
        """The share of familiar inputs that score at least as high as each of these."""
        parts = self.score(inputs).split(BATCH)
        as_high = _C.cat([(self._usual >= part[:, None]).sum(1) for part in parts])
        # The input counts as one more held-out input, which makes the rate hold for any number.
        return (as_high.double() + 1) / (len(self._usual) + 1)

    def is_novel(self, inputs: Any) -> Tensor:
        """Whether each input is unlike the training data."""
        return self.score(inputs) > self.threshold

    def _fitted(self) -> "_Known":
        if self._known is None:
            raise RuntimeError("this NoveltyDetector is not fitted; call fit(train) first")
        return self._known

    def _described(self, inputs: Tensor) -> Tensor:
        if self.features is None:
            return inputs
        parts = [_models.call(self.features, part.clone()) for part in inputs.split(BATCH)]
        return _C.cat([_batch(part, "the output of features") for part in parts])

    def _check_sizes(self, train: Tensor, held_out: Tensor) -> None:
        if self.false_alarms * (len(held_out) + 1) < 1:
            raise ValueError(
                f"false_alarms={self.false_alarms} needs at least "
                f"{math.ceil(1 / self.false_alarms) - 1} held-out inputs, and there are "
                f"{len(held_out)}; hold out more, or allow more false alarms"
            )
        if len(train) < self.neighbors:
            raise ValueError(f"train has {len(train)} inputs, under neighbors={self.neighbors}")
        if train.shape == held_out.shape and (train == held_out).all():
            raise ValueError("held_out is the same as train; leave it out to have train split")


class _Known:
    """The training inputs, centred and scaled so that no unit of measurement outweighs another."""

    def __init__(self, train: Tensor, epsilon: Tensor) -> None:
        # A table's columns have their own units; an image's pixels share one.
        is_table = train.ndim == 2
        scaling = Scaling.of(train.flatten(1), epsilon=epsilon)
        if is_table:
            scaling = scaling.tamed(train)
        self.tolerance = scaling.noise_range.maximum(1e-6 * scaling.center.abs())
        self.center, self.count = scaling.center, len(train)
        self.scale = scaling.spread if is_table else scaling.spread.square().mean().sqrt()
        self.dtype = _C.float64 if is_table and train.dtype == _C.float64 else _C.float32
        self.index = Index(self._standardized(train))

    def distances(self, inputs: Tensor, neighbors: int) -> Tensor:
        if not len(inputs):
            return _C.zeros(0)
        nearest = [
            self.index.nearest(self._standardized(p), neighbors) for p in inputs.split(BLOCK)
        ]
        return _C.cat([distances.mean(1) for distances, _ in nearest]).float()

    def _standardized(self, inputs: Tensor) -> Tensor:
        parts = []
        for rows in row_blocks(inputs.flatten(1)):
            offset = rows - self.center
            scaled = offset / self.scale
            if not self.scale.all():
                # A column that never varied has no scale. A new value in it scores √count, as it
                # would had it been in the training data, whatever its size.
                departed = (offset.abs() > self.tolerance) * math.sqrt(self.count)
                scaled = _C.where(self.scale == 0, departed, scaled)
            parts.append(scaled.clamp_(-FARTHEST, FARTHEST).to(self.dtype))
        return _C.cat(parts)


def _batch(data: Any, name: str, like: Tensor | None = None) -> Tensor:
    batch = to_floats(data, name)
    if batch.ndim < 2 or 0 in batch.shape[1:]:
        raise ValueError(
            f"{name} must be a batch, such as (rows, columns); got shape {tuple(batch.shape)}. "
            "Pass x[None] for one input, or x[:, None] for one column"
        )
    if like is not None and batch.shape[1:] != like.shape[1:]:
        raise ValueError(
            f"each input in {name} has shape {tuple(batch.shape[1:])}, but each training input "
            f"has {tuple(like.shape[1:])}"
        )
    return batch
