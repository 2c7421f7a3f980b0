"""Exact nearest neighbours at the speed of a float32 matrix product.

The product gives |q|² + |x|² - 2 q·x, which loses the digits of small distances. So it only picks
candidates, whose distances are then measured from true differences. A query is settled once no
other row could be as near, even with the worst rounding; the rest try again with more candidates.
"""

import math
import sys

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._tabular._scaling import row_blocks
from tinygrad_like._tensor._limits import finfo

_TILE = 1 << 21  # the most elements in a working tensor
_GROUP = 16


class Index:
    """A copy of the rows to search."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = _C.empty(rows.shape, dtype=rows.dtype).copy_(rows)
        # Medians of a sample give an offset and a unit that outliers cannot move.
        sample = self.rows[:: math.ceil(len(rows) / 101)].double()
        self.center = sample.sort(0).values[len(sample) // 2].clone()
        reaches = (sample - self.center).abs().amax(1)
        reach = float(reaches.median() or reaches.amax() or (rows.amax(0) - rows.amin(0)).amax())
        # A power of two rescales without rounding, and keeps the squares in range.
        self.gain = 2.0 ** -max(math.frexp(reach)[1], -1000)

    def nearest(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """The distances to each query's k nearest rows, and their numbers. Ties go to the first."""
        count = k + 4
        # Autocast would round a float32 product far beyond the bounds.
        dtype = _C.float32 if _C.get_autocast(queries.device) is None else _C.float64
        distances, numbers, unsettled = self._attempt(queries, k, count, dtype)
        if len(unsettled) and 2 * len(needed := self._without_spare_copies(k)) <= len(self.rows):
            distances[unsettled], found = Index(self.rows[needed]).nearest(queries[unsettled], k)
            numbers[unsettled] = needed[found]
            return distances, numbers
        while len(unsettled):
            count *= 8
            retried = self._attempt(queries[unsettled], k, count, _C.float64)
            distances[unsettled], numbers[unsettled], still = retried
            unsettled = unsettled[still]
        return distances, numbers

    def _attempt(
        self, queries: Tensor, k: int, count: int, dtype: _C.dtype
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The nearest of `count` candidates, and which queries might have a nearer row."""
        count = min(count, len(self.rows))
        results = []
        for points in queries.split(max(1, _TILE // max(count, queries.shape[1]))):
            candidates, beyond = self._candidates(points, count, dtype)
            squares, places = self._squares(points, candidates).topk(k, largest=False)
            is_open = (beyond <= squares[:, -1]) & (count < len(self.rows))
            results.append((squares.sqrt() / self.gain, candidates.gather(1, places), is_open))
        distances, numbers, is_open = (_C.cat(parts) for parts in zip(*results, strict=True))
        return distances, numbers, is_open.nonzero()[:, 0]

    def _without_spare_copies(self, k: int) -> Tensor:
        """Row numbers without a row's copies beyond the first k, which only add to the ties."""
        # Sorting by an arbitrary projection brings equal rows together.
        direction = _C.arange(1, self.rows.shape[1] + 1, dtype=_C.float64).sin()
        order = _C.cat([(part * direction).sum(1) for part in row_blocks(self.rows)]).argsort()
        pairs = _C.stack([order, order.roll(1)], 1).split(max(1, _TILE // len(direction)))
        is_new = [(self.rows[pair[:, 0]] != self.rows[pair[:, 1]]).any(1) for pair in pairs]
        runs = _C.cat(is_new).cumsum(0)
        return _C.cat([order[:k], order[k:][runs[k:] != runs[:-k]]]).sort().values

    def _candidates(self, points: Tensor, count: int, dtype: _C.dtype) -> tuple[Tensor, Tensor]:
        """Sorted row numbers for each point, and a lower bound on every other row's square."""
        if count == len(self.rows):
            everyone = _C.arange(count).expand(len(points), count)
            return everyone, _C.zeros(len(points))
        features = points.shape[1]
        # Shrinking both squared lengths by this much outweighs all the rounding.
        shrink = 1 - 2 * (features + 8) * finfo(dtype).eps
        queries = self._centered(points, dtype)
        lengths = queries.square().sum(1)
        tile_rows = _GROUP * max(1, min(512, _TILE // features // _GROUP))
        blocks = (-2 * queries).split(_TILE // tile_rows)
        best: list[tuple[Tensor, Tensor] | None] = [None] * len(blocks)
        for start in range(0, len(self.rows), tile_rows):
            tile = self._centered(self.rows[start : start + tile_rows], dtype)
            tile_lengths = shrink * tile.square().sum(1)
            for i, block in enumerate(blocks):
                scores, places = _smallest(_C.linear(block, tile, tile_lengths), count)
                best[i] = _merge(best[i], scores, places + start, count)
        bounds, numbers = (_C.cat(parts) for parts in zip(*filter(None, best), strict=True))
        beyond = bounds.amax(1).double() + shrink * lengths.double()
        underflow = 8 * features * finfo(dtype).tiny
        return numbers.sort(1).values, beyond - underflow

    def _centered(self, rows: Tensor, dtype: _C.dtype) -> Tensor:
        # Clamping prevents overflow and lengthens no distance, so the bounds still hold.
        parts = ((part - self.center).mul_(self.gain) for part in row_blocks(rows))
        return _C.cat([part.to(dtype).clamp_(-1e15, 1e15) for part in parts])

    def _squares(self, points: Tensor, candidates: Tensor) -> Tensor:
        """Rescaled squared distances from each point to its candidates, from true differences."""
        pairs = max(1, _TILE // 16 // points.shape[1])
        step = max(1, pairs // candidates.shape[1])
        squares = []
        for some, theirs in zip(points.split(step), candidates.split(step), strict=True):
            origins = some.double()[:, None]
            gaps = (self.rows[part] - origins for part in theirs.split(pairs, 1))
            squares.append(_C.cat([gap.mul_(self.gain).square_().sum(2) for gap in gaps], 1))
        return _C.cat(squares)


def _smallest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's smallest scores and their places."""
    rows, width = scores.shape
    groups = width // _GROUP
    if width % _GROUP or groups < 4 * count:
        return scores.topk(min(count, width), largest=False)
    # They lie in the groups with the smallest minima, and a minimum is far cheaper than a topk.
    chosen = scores.view(rows, _GROUP, groups).amin(1).topk(count, largest=False).indices
    places = (chosen[:, None] + groups * _C.arange(_GROUP)[:, None]).flatten(1)
    values, picks = scores.gather(1, places).topk(count, largest=False)
    return values, places.gather(1, picks)


def _merge(
    best: tuple[Tensor, Tensor] | None, scores: Tensor, numbers: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    if best is None:
        return scores, numbers
    scores, numbers = _C.cat([best[0], scores], 1), _C.cat([best[1], numbers], 1)
    values, picks = scores.topk(min(count, scores.shape[1]), largest=False)
    return values, numbers.gather(1, picks)


# Estimators pickled by 0.1.0 use this name. Loading their own class imports this module first.
sys.modules["tinygrad_like._neighbors"] = sys.modules[__name__]
