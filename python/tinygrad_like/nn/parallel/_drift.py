"""Noticing that the ranks' weights have come apart."""

from __future__ import annotations

import math

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._tensor._limits import finfo
from tinygrad_like.autograd import no_grad
from tinygrad_like.distributed._world import DistError, World, by_rank
from tinygrad_like.nn.modules.module import Module

STEPS_BETWEEN_CHECKS = 50
# Ranks on different processors, or with different jit plans, round an update differently. Between
# two checks that may move a weight by this share of the largest in its tensor.
_ROUNDING = 128 * 2.0**-23
_SMALLEST_SCALE = 0.01  # A weight that passes zero still has the rounding of its updates.


class DriftCheck:
    """Compares the ranks' weights at the first averaged pass, and every so many after it."""

    def __init__(self) -> None:
        self._steps_to_go = 0
        self._gaps: dict[str, tuple[float, float]] = {}  # to rank 0, when last found harmless

    def before_step(self, world: World, module: Module, call: str) -> None:
        """Raises on every rank if a check is due and fails. It then stays due."""
        if self._steps_to_go > 0:
            return
        weights = dict(module.named_parameters())
        checksum = hash(tuple(map(_checksum, weights.values())))
        with world.call(f"{call}, comparing the weights", note=checksum) as have_the_same_bits:
            gaps, report = {}, ""
            if not have_the_same_bits:
                gaps = {name: _gap_to_rank_0(world, weight) for name, weight in weights.items()}
                drifted = (
                    f"{name!r} is up to {gap[0]:.3g} from rank 0's"
                    for name, gap in gaps.items()
                    if not _is_rounding(weights[name], self._gaps.get(name, (0, 0)), gap)
                )
                report = by_rank(world.gather_texts(next(drifted, "")))
        if report:
            raise DistError(
                f"DistributedDataParallel: the ranks' weights differ:{report}\nAfter wrapping, "
                "every rank must load the same weights and optimizer state, use the same learning "
                "rate and clipping, and take the same steps."
            )
        self._steps_to_go, self._gaps = STEPS_BETWEEN_CHECKS, gaps

    def count_step(self) -> None:
        """Counts a pass that all ranks took part in, so that their checks stay in step."""
        self._steps_to_go -= 1


def _checksum(weight: Tensor) -> int:
    import zlib

    checksum: int = _C.with_buffers([weight.detach().cpu().contiguous()], False, zlib.crc32)
    return checksum


@no_grad()
def _gap_to_rank_0(world: World, weight: Tensor) -> tuple[float, float]:
    """The largest difference between elements, and the sum of all. Any two NaNs are alike."""
    mine = weight.detach().cpu()
    its = _C.empty(mine.shape, dtype=mine.dtype).copy_(mine)
    world.broadcast(its, 0)
    if _C.equal(mine, its):
        return 0, 0
    are_alike = (mine == its) | (mine.isnan() & its.isnan())
    wide = _C.float64 if mine.dtype == _C.float64 else _C.float32
    gaps = (mine.to(wide) - its.to(wide)).abs()
    gaps = gaps.masked_fill(gaps.isnan(), math.inf).masked_fill(are_alike, 0)
    return gaps.max().item(), gaps.sum().item()


@no_grad()
def _is_rounding(weight: Tensor, before: tuple[float, float], now: tuple[float, float]) -> bool:
    """Whether rounding explains how far a weight's gaps have grown."""
    if now[0] == 0 or not weight.is_floating_point():
        return now[0] == 0
    scale = max(weight.nan_to_num(0, 0, 0).abs().max().item(), _SMALLEST_SCALE)
    # In 16 bits the same rounding shows in few elements, but in whole last places.
    last_places = 2 * finfo(weight.dtype).eps
    largest, total = (now[0] - before[0]) / scale, (now[1] - before[1]) / scale
    return largest <= _ROUNDING + last_places and total <= _ROUNDING * weight.numel() + last_places
