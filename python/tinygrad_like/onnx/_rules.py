"""Finds how a number that varies between the runs follows from sizes that the file knows.

Each rule is one short step from those sizes, and its result is known in turn. So a size that lies
many layers from the input needs no long formula.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from tinygrad_like.onnx._sizes import Varying, product

# A number, a known size, or the name of an op and its operands.
Rule: TypeAlias = float | Varying | tuple[Any, ...]
# Rules, and a row for each with its value in every run.
Table: TypeAlias = tuple[list[Rule], np.ndarray]

_PAIRINGS: dict[str, np.ufunc] = {
    "Sub": np.subtract,
    "Add": np.add,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
}
_ROUNDINGS: dict[str, np.ufunc] = {"Floor": np.floor, "Ceil": np.ceil}
_DIVISORS = np.array([*range(1, 65), 100, 128, 256, 512])
_RECENT = 16  # Products of three are tried only among this many sizes.


def find_rule(number: Varying, known: Sequence[Varying], free: Sequence[Varying]) -> Rule | None:
    """A rule that holds in every run. `known` has the latest sizes first."""
    y = np.array(number.values, np.float64)
    if not known or not (abs(y) < 2**53).all():
        return None
    with np.errstate(all="ignore"):
        is_whole = (y == y.round()).all()
        rules = _whole_rules(y.astype(np.int64), known, free) if is_whole else _real_rules(y, known)
        return next(rules, None)


def _plus(rule: Rule, number: float) -> Rule:
    return ("Add", rule, int(number)) if number else rule


def _times(rule: Rule, number: float) -> Rule:
    return rule if number == 1 else ("Mul", rule, int(number))


def _tables(known: Sequence[Varying]) -> Iterator[Table]:
    """The sizes themselves, then two of them joined by an op, roots, and products of three."""
    rows = np.array([size.values for size in known], np.int64)
    yield list(known), rows
    a, b = (indices.tolist() for indices in np.triu_indices(len(known)))
    for op, combine in _PAIRINGS.items():
        rules: list[Rule] = [(op, known[i], known[j]) for i, j in zip(a, b, strict=True)]
        yield rules, combine(rows[a], rows[b])
    a, b = (indices.ravel().tolist() for indices in np.indices((len(known),) * 2))
    rules = [("Div", ("Abs", known[i]), ("Max", known[j], 1)) for i, j in zip(a, b, strict=True)]
    yield rules, abs(rows[a]) // rows[b].clip(1)
    roots: list[Rule] = [("Floor", ("Sqrt", ("Mul", size, 1.0))) for size in known]
    yield roots, np.sqrt(rows).astype(np.int64)
    triples = [*itertools.combinations_with_replacement(range(len(known[:_RECENT])), 3)]
    rules = [("Mul", ("Mul", known[i], known[j]), known[k]) for i, j, k in triples]
    yield rules, rows[np.array(triples)].prod(1)


def _whole_rules(
    y: np.ndarray, known: Sequence[Varying], free: Sequence[Varying]
) -> Iterator[Rule]:
    for table in _tables(known):
        yield from _staircases(y, table)
    sizes = next(_tables(known))
    for size, row in zip(*sizes, strict=True):  # A remainder is a size less a staircase.
        yield from (("Add", rule, size) for rule in _staircases(y - row, sizes))
        yield from (("Sub", rule, size) for rule in _staircases(y + row, sizes))
    yield from _polynomials(y, free)


def _staircases(y: np.ndarray, table: Table) -> Iterator[Rule]:
    """Rules by which y only rises or only falls with one row, in steps of one height."""
    order = y.argsort()
    levels, starts = np.unique(y[order], return_index=True)
    if len(levels) == 1:
        return
    rules, rows = table
    least, most = (f.reduceat(rows[:, order], starts, axis=1) for f in (np.minimum, np.maximum))
    rises = (least[:, 1:] - most[:, :-1]).min(1) > 0
    falls = (least[:, :-1] - most[:, 1:]).min(1) > 0
    for height in dict.fromkeys([1, np.gcd.reduce(np.diff(levels))]):
        rest = levels[0] % height
        for clamps in itertools.product((False, True), repeat=2):
            for i in np.flatnonzero(rises | falls):
                sign = 1 if rises[i] else -1
                if rule := _quotient(y // height, _times(rules[i], sign), rows[i] * sign, *clamps):
                    yield _plus(_times(rule, height), rest)


def _quotient(
    y: np.ndarray, source: Rule, x: np.ndarray, has_floor: bool, has_ceiling: bool
) -> Rule | None:
    """y as (a x + b) // c, which may be held at the least and at the greatest y."""
    above, below = (y > y.min()) | (not has_floor), (y < y.max()) | (not has_ceiling)
    inside, is_clamped = above & below, has_floor or has_ceiling
    if has_ceiling and len(set(x[~below])) == 1:  # It would only hide the largest run.
        return None
    slope = np.ptp(y[inside]) / np.ptp(x[inside]) if len(set(y[inside])) > 1 else 1
    factors = np.round(slope * _DIVISORS).astype(np.int64)
    gaps = _DIVISORS[:, None] * y - factors[:, None] * x
    lowest, highest = gaps[:, above].max(1), gaps[:, below].min(1) + _DIVISORS - 1
    # The runs must leave no choice of b that matters. But where the sizes are many, a remainder
    # that is missing took a short cut, as a multiple does that needs no padding. Such runs are
    # checked apart, so a plain rounding up or down will do.
    is_dense = (len(set(x)) >= _DIVISORS + 16) & (not is_clamped)
    up, down = (lowest + (end - lowest) % _DIVISORS for end in (-1, 0))
    plain = np.where(up <= highest, up, down)
    is_plain = is_dense & (plain <= highest) & (2 * (highest - lowest) <= _DIVISORS)
    is_settled = (lowest <= highest) & (highest - lowest < np.gcd.reduce(np.diff(x)))
    # Some fraction or other would fit by chance.
    is_likely = (factors == 1) | ((factors > 1) & (_DIVISORS <= 16))
    is_likely |= (factors > 1) & (25600 % _DIVISORS == 0) & (not is_clamped)
    fits, shifts = is_likely & (is_plain | is_settled), np.where(is_plain, plain, lowest)

    # In floats, int(90 * 0.7) is 62.
    ratios = factors / _DIVISORS
    in_floats = [
        (op, float(ratio))
        for op, rounded in _ROUNDINGS.items()
        for ratio in ratios[(rounded(ratios[:, None] * x) == y).all(1)][:1]
    ]
    rounding = [(op, ("Mul", source, ratio)) for op, ratio in in_floats]
    if not fits.any():
        shift = round((2 * y - x).mean())  # A centred crop may round its halves to even.
        if is_dense[0] and (np.round((x + shift) / 2) == y).all():
            return "Round", ("Mul", _plus(source, shift), 0.5)
        return rounding[0] if rounding and is_dense[0] and (lowest > highest).all() else None
    a, b, c = (int(column[fits][0]) for column in (factors, shifts, _DIVISORS))
    rule = _plus(_times(source, a), b)
    if c > 1:
        rule = ("Div", ("Sub", rule, ("Mod", rule, c)), c)
    if has_floor:
        rule = ("Max", rule, int(y.min()))
    if has_ceiling:
        rule = ("Min", rule, int(y.max()))
    multiples = np.arange(0, 2**16, c)
    if rounding and (_ROUNDINGS[in_floats[0][0]](multiples * (a / c)) != multiples * a // c).any():
        return "Agreed", rule, rounding[0]
    return rule


def _polynomials(y: np.ndarray, free: Sequence[Varying]) -> Iterator[Rule]:
    """For offsets into memory, which add up products of sizes."""
    factors: list[Any] = [1, *free]
    for degree in (2, 3):
        terms = [*itertools.combinations_with_replacement(factors, degree)]
        columns = map(product, terms)
        matrix = np.array([getattr(c, "values", [c] * len(y)) for c in columns], np.float64).T
        scales = matrix.max(1)
        weights = np.linalg.lstsq(matrix / scales[:, None], y / scales, rcond=None)[0].round()
        if len(y) > 2 * len(terms) and np.array_equal(matrix @ weights, y):
            parts = (
                _times(functools.reduce(lambda a, b: ("Mul", a, b), term), weight)
                for term, weight in zip(terms, weights, strict=True)
                if weight
            )
            yield functools.reduce(lambda a, b: ("Add", a, b), parts)


def _real_rules(y: np.ndarray, known: Sequence[Varying]) -> Iterator[Rule]:
    """Such as the n / m of a resize, the 1 / (n - 1) of a variance, or 1 / sqrt(n)."""
    tolerance = 1e-6 if (y == y.astype(np.float32)).all() else 1e-13
    sizes = next(_tables(known))
    ratios = (
        (sizes, _plus(size, shift), row + shift)
        for shift in (0, -1)
        for size, row in zip(*sizes, strict=True)
    )
    for table, divisor, row in itertools.chain(((t, 1, 1) for t in _tables(known)), ratios):
        for power in (1, -1, 2, -2):
            for top, bottom in _multiples(y**power * row, table, tolerance):
                bottom = ("Mul", bottom, divisor)
                rule: Rule = ("Div", top, bottom) if power > 0 else ("Div", bottom, top)
                if abs(power) == 1:
                    yield rule
                elif abs(np.sign(y).sum()) == np.count_nonzero(y):
                    yield _times(("Sqrt", rule), np.sign(y.sum()))


def _multiples(y: np.ndarray, table: Table, tolerance: float) -> Iterator[tuple[Rule, Rule]]:
    """The numerator and the denominator of each rule by which y is k (row + a whole number)."""
    rules, rows = table
    i, j = abs(y).argmin(), abs(y).argmax()
    shifts = np.round(y[i] * (rows[:, j] - rows[:, i]) / (y[j] - y[i]) - rows[:, i])
    factors = y[j] / (rows[:, j] + shifts)
    found = factors[:, None] * (rows + shifts[:, None])
    fits = np.isclose(found, y, tolerance, 0).all(1) & (abs(shifts) < 2**16)
    for index in sorted(np.flatnonzero(fits), key=lambda index: abs(shifts[index])):
        k = float(factors[index])
        simple = Fraction(k).limit_denominator(1000)  # So that it rounds as Python's did.
        top, bottom = simple.as_integer_ratio() if abs(simple / k - 1) < tolerance else (k, 1)
        yield ("Mul", _plus(rules[index], shifts[index]), float(top)), float(bottom)
