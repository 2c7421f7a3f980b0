"""Dry runs at many sizes of the free axes, sorted by the ops that they submit."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tinygrad_like.onnx._errors import OnnxExporterError, refusal
from tinygrad_like.onnx._merging import merge, outline, parting_line
from tinygrad_like.onnx._runs import Runner, Shapes
from tinygrad_like.onnx._state import integers_behind
from tinygrad_like.onnx._tracing import Allowance, GivenUp, Trace

# The label of each free axis, by (input, axis).
FreeAxes = Mapping[tuple[int, int], str]

# Every remainder of a small stride; around the powers of two; multiples of common blocks; and
# sizes at which a product with a decimal, such as 90 * 0.7, falls short of a whole number.
_MODEST = (*range(1, 34), 47, 48, 50, 63, 64, 65, 90, 96, 100, 127, 128, 129, 180, 224, 255, 256)
# Added to a size, these keep its remainders by the usual strides and windows.
_LEAPS = (1344, 6720, 33_600, 537_600)
_NAMED, _LARGEST_NAMED = (
    32,
    2**20,
)  # How many of the model's own integers are tried, and up to what.
_TOGETHER = 48  # Runs in which all free axes change.
_CHEAP = 2**24  # Bytes of tensors.
_FEWEST = 4  # Sizes of each axis, to learn rules from.

_CALLS_DIFFER = (
    "the model runs other ops in each call with the same input, and a file can hold only one way"
)
_SIZES_DIFFER = (
    "the model runs other ops when {} changes, as a Python loop or an `if` on that size does; "
    "leave the axis out of dynamic_axes, use an op that takes the whole axis, or `assert` in the "
    "model that such sizes do not occur"
)


class AxisIsFixedError(OnnxExporterError):
    """The model fails when one free axis changes and the others do not."""


class Probe(NamedTuple):
    sizes: dict[str, int]
    trace: Trace


class Survey:
    """`usual` has the runs that the file is made from, and `others` has the rest, in groups."""

    def __init__(self, runner: Runner, free: FreeAxes) -> None:
        self.runner, self._free = runner, free
        # At sizes 1 and 2, an axis or its neighbours' differences have size 1.
        self._base = base = {
            label: max(runner.examples[i].shape[axis], 3) for (i, axis), label in free.items()
        }
        self._groups: dict[object, list[Probe]] = {}
        self._tried: dict[Shapes, Exception | None] = {}
        self._rng = random.Random(0)
        self._start()
        taken = {label: self._vary(base, label, self._modest_sizes(n)) for label, n in base.items()}
        for label, sizes in taken.items():
            if sum(size > 1 for size in sizes) < _FEWEST:
                failed = (base | {label: size} for size in range(3, 34))
                self._raise_failure(next(s for s in failed if self._tried[self.shapes(s)]))
        if len(base) > 1:
            accepted = filter(self._try, itertools.islice(self._mixtures(taken), 4 * _TOGETHER))
            list(itertools.islice(accepted, _TOGETHER))
        # A table that NumPy makes for each size is refused here, before it could fill the memory.
        self._choose()
        merge([self.usual[0].trace, self.usual[-1].trace], self.cause())
        if self.usual[0].sizes != base:  # The base takes a short cut.
            base = min(self.usual, key=lambda probe: probe.trace.memory).sizes
            for label, sizes in taken.items():
                self._vary(base, label, sizes)
        named = sorted(n for n in integers_behind(runner.model) if 33 < n <= _LARGEST_NAMED)
        near = [n + step for n in named[-_NAMED:] for step in (-1, 0, 1, 2)] if base else []
        for label, n in base.items():
            self._vary(base, label, [*(n + leap for leap in _LEAPS), *near])
        self._shrink_short_cuts()
        self._choose()

    def shapes(self, sizes: Mapping[str, int]) -> Shapes:
        return tuple(
            tuple(sizes.get(self._free.get((i, axis), ""), n) for axis, n in enumerate(x.shape))
            for i, x in enumerate(self.runner.examples)
        )

    def cause(self, probe: Probe | None = None) -> str:
        """Why runs that differ have no one file."""
        labels = [label for label, n in self._base.items() if probe and probe.sizes[label] != n]
        names = " or ".join(map(repr, labels or self._base))
        return _SIZES_DIFFER.format(names) if names else _CALLS_DIFFER

    def merged(self) -> Trace:
        """One trace that stands for every size of the free axes."""
        return merge([probe.trace for probe in self.usual], self.cause())

    def axes_that_only_shrink(self) -> Iterator[tuple[int, int]]:
        """The (output, axis) of each size that is fixed in the usual runs alone, as x[:2] has."""
        runs = [[probe.trace for probe in group] for group in (self.usual, *self.others)]
        for index, output in enumerate(runs[0][0].outputs):
            for axis in range(output.ndim):
                usual, *others = ({t.outputs[index].shape[axis] for t in group} for group in runs)
                if len(usual) == 1 and usual.union(*others) != usual:
                    yield index, axis

    def _start(self) -> None:
        """Two runs at the base sizes, which must be alike."""
        shapes = self.shapes(self._base)
        try:
            one, again = (self.runner.dry_run(shapes, Allowance(2**62, 2**62)) for _ in range(2))
        except Exception as error:
            if isinstance(error, OnnxExporterError) or not self._base:
                raise
            self._tried[shapes] = error
            self._raise_failure(self._base)
        if outline(one) != outline(again):
            raise refusal(_CALLS_DIFFER, parting_line(one, again))
        merge([one, again], _CALLS_DIFFER)
        self._tried[shapes] = None
        self._groups[outline(one)] = [Probe(self._base, one), Probe(self._base, again)]
        self.memory = one.memory
        self._allowance = Allowance(
            4 * self.runner.tracer.submitted + 1000, 8 * self.runner.tracer.computed + 2**26
        )

    def _modest_sizes(self, n: int) -> list[int]:
        scattered = self._rng.sample(range(n, 2 * n + 200), 8)
        return [*_MODEST, *range(n - 1, n + 17), *range(2 * n, 6 * n, n), *scattered]

    def _mixtures(self, taken: Mapping[str, list[int]]) -> Iterator[dict[str, int]]:
        """Axes that are equal, or least, together; and then any."""
        for size in (1, 2, 5, 31, 32):
            yield dict.fromkeys(taken, size)
        for a, b in itertools.combinations(taken, 2):
            yield self._base | {a: taken[a][0], b: taken[b][0]}
        while True:
            yield {label: self._rng.choice(sizes) for label, sizes in taken.items()}

    def _vary(self, base: dict[str, int], label: str, sizes: Iterable[int]) -> list[int]:
        return [size for size in sorted({*sizes}) if self._try(base | {label: size})]

    def _try(self, sizes: dict[str, int]) -> bool:
        """Whether the model takes these sizes. It may not, as with a text beyond its context."""
        shapes = self.shapes(sizes)
        if shapes not in self._tried:
            self._tried[shapes] = None
            try:
                trace = self.runner.dry_run(shapes, self._allowance)
                self._groups.setdefault(outline(trace), []).append(Probe(sizes, trace))
            except OnnxExporterError:
                raise
            except GivenUp as end:
                if end.args:
                    raise refusal(self.cause(Probe(sizes, Trace())), *end.args) from None
                self._tried[shapes] = MemoryError("it needs too much memory")
            except Exception as error:
                self._tried[shapes] = error.with_traceback(None)
        return self._tried[shapes] is None

    def _shrink_short_cuts(self) -> None:
        """Each group will be run in earnest, so look for a small member, with like remainders."""
        done = {id(self.usual)}
        while group := next((g for g in self._groups.values() if id(g) not in done), None):
            done.add(id(group))
            for label, n in self._base.items():
                sizes, trace = min(group, key=lambda probe: probe.trace.memory)
                smaller = (start + sizes[label] % 32 for start in (32, n - n % 32))
                for size in (3, *smaller) if trace.memory > _CHEAP else ():
                    if 0 < size < sizes[label]:
                        self._try(sizes | {label: size})

    def _raise_failure(self, sizes: Mapping[str, int]) -> None:
        error = self._tried[self.shapes(sizes)]
        raise AxisIsFixedError(
            f"onnx.export: the model itself fails with the sizes {sizes}: {error}\nTake a free "
            "size from the input's shape, and give axes that must be equal the same name in "
            "dynamic_axes"
        ) from error

    def _choose(self) -> None:
        """The usual runs are those that take the fewest short cuts."""

        def is_varied(group: list[Probe]) -> bool:
            return all(len({p.sizes[label] for p in group}) >= _FEWEST for label in self._base)

        def fullness(group: list[Probe]) -> tuple[int, ...]:
            trace = group[0].trace
            places = trace.places()
            long_axes = sum(size > 1 for place in places for size in place.shape)
            return not any(0 in place.shape for place in places), long_axes, len(group)

        groups = sorted(self._groups.values(), key=fullness, reverse=True)
        self.usual = next(filter(is_varied, groups), groups[0])
        self.others = [group for group in groups if group is not self.usual]
        if not is_varied(self.usual):
            other = (self.others or groups)[0][0]
            raise refusal(self.cause(other), parting_line(self.usual[0].trace, other.trace))
        for probe in itertools.chain(*self.others):
            self._require_short_cut(probe)

    def _require_short_cut(self, probe: Probe) -> None:
        """Other runs may move their values otherwise, but must come from the same calls."""
        usual, other = self.usual[0].trace, probe.trace
        for a, b in ((usual, other), (other, usual)):
            for instruction in a.instructions:
                if instruction.site and instruction.site not in b.sites:
                    raise refusal(self.cause(probe), instruction.line)
        ours, theirs = ([(y.dtype, y.ndim) for y in trace.outputs] for trace in (usual, other))
        if ours != theirs:
            raise refusal(
                f"the outputs have the dtypes and numbers of dims {ours}, but {theirs} with the "
                f"sizes {probe.sizes}, and a file can have only one of those. squeeze() also drops "
                "a free axis whose size is 1; name only the fixed dims to drop, as in squeeze(-1)"
            )
