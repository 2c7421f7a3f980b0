"""A search along a line for a step that meets the strong Wolfe conditions.

After algorithms 3.5 and 3.6 of Nocedal and Wright, Numerical Optimization, 2nd edition.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from tinygrad_like._C import Tensor

DECREASE = 1e-4  # the loss must fall by this share of what the first slope predicts
CURVATURE = 0.9  # the slope must flatten to this share of the first slope
RESOLUTION = 1e-9  # parameters that differ by less count as equal


class Probe(NamedTuple):
    """The loss, its slope along the line and its gradient, at one step length."""

    step: float
    loss: float
    slope: float
    grad: Tensor


def cubic_minimum(p: Probe, q: Probe, least: float, most: float) -> float:
    """The step in [least, most] that minimises the cubic through two probes, else the middle."""
    p, q = sorted((p, q), key=lambda probe: probe.step)
    width = q.step - p.step
    bend = p.slope + q.slope - 3 * (q.loss - p.loss) / width
    discriminant = bend * bend - p.slope * q.slope
    if 0 <= discriminant < math.inf:
        root = math.sqrt(discriminant)
        if denominator := q.slope - p.slope + 2 * root:
            return min(max(q.step - width * (q.slope + root - bend) / denominator, least), most)
    return (least + most) / 2


class WolfeSearch:
    """One search. `probe` evaluates a step, and is called at most `budget` + 1 times.

    `reach` is the largest change of any parameter for a step of 1.
    """

    def __init__(
        self, probe: Callable[[float], Probe], start: Probe, reach: float, budget: int
    ) -> None:
        self.probe, self.start, self.reach, self.budget = probe, start, reach, budget

    def run(self, step: float) -> Probe:
        """Lengthen `step` until it is acceptable or has passed a minimum."""
        previous, trial = self.start, self.probe(step)
        lengthened = 0
        while self.budget > 0 and trial.step > previous.step:
            if not self._falls_enough(trial) or (lengthened > 1 and trial.loss >= previous.loss):
                return self._narrow(previous, trial)
            if self._is_flat(trial):
                return trial
            if trial.slope >= 0:
                return self._narrow(previous, trial)
            least = trial.step + 0.01 * (trial.step - previous.step)
            step = cubic_minimum(previous, trial, least, 10 * trial.step)
            previous, trial = trial, self._spend(step)
            lengthened += 1
        return _best_first(self.start, trial)[0]

    def _narrow(self, best: Probe, other: Probe) -> Probe:
        """Shrink an interval that holds a minimum until its better end is acceptable."""
        best, other = _best_first(best, other)
        crept = False
        while self.budget > 0:
            left, right = sorted((best.step, other.step))
            if left == right or (right - left) * self.reach < RESOLUTION:
                break
            step = cubic_minimum(best, other, left, right)
            # A step near an end barely shrinks the interval, so allow no two in a row.
            margin = 0.1 * (right - left)
            inner = min(max(step, left + margin), right - margin)
            crept = inner != step and not crept and left < step < right
            trial = self._spend(step if crept else inner)

            if not self._falls_enough(trial) or trial.loss >= best.loss:
                best, other = _best_first(best, trial)
            elif self._is_flat(trial):
                return trial
            elif trial.slope * (other.step - best.step) >= 0:
                best, other = trial, best
            else:
                best = trial
        return best

    def _spend(self, step: float) -> Probe:
        self.budget -= 1
        return self.probe(step)

    def _falls_enough(self, trial: Probe) -> bool:
        # False for a loss of NaN too, so the search backs away from where the loss is undefined.
        return trial.loss <= self.start.loss + DECREASE * trial.step * self.start.slope

    def _is_flat(self, trial: Probe) -> bool:
        return abs(trial.slope) <= -CURVATURE * self.start.slope


def _best_first(p: Probe, q: Probe) -> tuple[Probe, Probe]:
    return (q, p) if q.loss < p.loss else (p, q)
