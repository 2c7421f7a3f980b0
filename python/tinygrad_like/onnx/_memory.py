"""Turns strided, writable memory into ONNX's values, which are neither.

A storage is the list of what was written to it. A read cuts its elements out of the last write, and
if they are not all there, the writes are first joined into one.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tinygrad_like.onnx._errors import UnwritableError
from tinygrad_like.onnx._graph import Graph, Value, numpy_type
from tinygrad_like.onnx._places import Cut, Place
from tinygrad_like.onnx._sizes import Shape, Size, Varying, across_runs, fixed, product
from tinygrad_like.onnx._tracing import Trace

_FAR = 2**62  # An end beyond any axis.


class Piece(NamedTuple):
    place: Place
    value: Value


class Memory:
    def __init__(self, graph: Graph, trace: Trace) -> None:
        self.graph = graph
        self._storages = trace.storages
        self._pieces: dict[int, list[Piece]] = defaultdict(list)
        self._names: dict[int, dict[str, Place]] = defaultdict(dict)
        for name, place in trace.named.items():
            self._names[place.storage][name] = place

    def write(self, place: Place, value: Value) -> None:
        """The value has the place's shape."""
        value = value.to(place.dtype)
        self.graph.note_shape(value, place.shape)
        if place.numel != 0:
            if place.numel == self._whole(place).numel:
                self._pieces[place.storage].clear()
            self._pieces[place.storage].append(Piece(place, value))

    def read(self, place: Place) -> Value:
        if place.numel == 0:
            return self._zeros(place)
        return self.graph.expand(self._read_distinct(place.unexpanded()), place.shape)

    def _zeros(self, place: Place) -> Value:
        return self.graph.expand(self.graph.constant(0, place.dtype), place.shape)

    def _whole(self, place: Place) -> Place:
        return place.laid_out(
            (self._storages[place.storage].size // numpy_type(place.dtype).itemsize,)
        )

    def _read_distinct(self, place: Place) -> Value:
        pieces = self._pieces[place.storage]
        if not pieces:
            return self._unwritten(place)
        if any(piece.place.dtype != place.dtype for piece in pieces):
            raise UnwritableError(
                "ONNX has no op for view(dtype), which reads bytes as another type"
            )
        if not (pieces[-1].place.same_elements(place) or pieces[-1].place.holds(place)):
            pieces[:] = [self._concatenated(pieces) or self._overlaid(pieces)]
        return self._extract(pieces[-1], place)

    def _unwritten(self, place: Place) -> Value:
        """What the storage held before the model ran."""
        contents = self._storages[place.storage].contents
        if contents is None:
            return self._zeros(place)
        if isinstance(contents, Varying):  # Such as tg.tensor(x.shape).
            runs = [np.frombuffer(run, numpy_type(place.dtype)).tolist() for run in contents.values]
            numbers = (
                self.graph.number(across_runs(x), place.dtype) for x in zip(*runs, strict=True)
            )
            value = self.graph.op("Concat", *(self.graph.reshape(x, (1,)) for x in numbers), axis=0)
            return self._extract(self._piece(self._whole(place), value), place)
        for name, named in self._names[place.storage].items():
            if named.dtype == place.dtype and (named.same_elements(place) or named.holds(place)):
                return self._extract(Piece(named, self._constant(named, name)), place)
        if fixed([*place.shape, *place.strides, place.offset]) is not None:
            return self._constant(place)
        whole = self._whole(place)
        return self._extract(Piece(whole, self._constant(whole)), place)

    def _constant(self, place: Place, name: str = "") -> Value:
        kind = numpy_type(place.dtype)
        offset, *strides = fixed(n * kind.itemsize for n in (place.offset, *place.strides)) or [0]
        contents = self._storages[place.storage].contents
        assert isinstance(contents, bytes)
        array = np.ndarray(fixed(place.shape) or (), kind, contents, offset, strides)
        return self.graph.constant(array, place.dtype, name)

    def _extract(self, piece: Piece, place: Place) -> Value:
        """The elements of a place that lies inside the piece."""
        graph, (whole, value) = self.graph, piece
        if whole.same_elements(place):
            return graph.reshape(value, place.shape)
        cuts = whole.cuts_for(place)
        # A varying length may fit a fixed axis at the sizes that were tried, and only at those.
        if cuts is not None and not any(
            isinstance(cut.length, Varying) and isinstance(size, int)
            for cut, size in zip(cuts, whole.shape, strict=True)
        ):
            return self._cut(value, whole.shape, cuts, place)
        value = self._in_memory_order(piece)
        split = whole.split_for(place)
        if split and (cuts := split.cuts_for(place)) is not None:
            return self._cut(graph.reshape(value, split.shape), split.shape, cuts, place)
        positions = self._positions(replace(place, offset=place.offset - whole.offset))
        value = graph.op("Gather", graph.reshape(value, (whole.numel,)), positions)
        graph.note_shape(value, place.shape)
        return value

    def _in_memory_order(self, piece: Piece) -> Value:
        return self._reordered(piece.value, piece.place.ndim, piece.place.memory_order())

    def _reordered(self, value: Value, ndim: int, long_axes: list[int]) -> Value:
        """Put the long axes in this order. Those of size 1 stay where they are."""
        supply = iter(long_axes)
        return self.graph.transpose(
            value, [next(supply) if i in long_axes else i for i in range(ndim)]
        )

    def _cut(self, value: Value, shape: Shape, cuts: list[Cut], place: Place) -> Value:
        value = self._sliced(value, shape, cuts)
        sources = {cut.axis: axis for axis, cut in enumerate(cuts) if cut.axis is not None}
        value = self._reordered(value, len(shape), [sources[axis] for axis in sorted(sources)])
        return self.graph.reshape(value, place.shape)

    def _sliced(self, value: Value, shape: Shape, cuts: list[Cut]) -> Value:
        rows = [
            (*self._bounds(size, cut), axis, cut.step)
            for axis, (size, cut) in enumerate(zip(shape, cuts, strict=True))
            if (cut.length, cut.step) != (size, 1)
        ]
        if rows:
            value = self.graph.op("Slice", value, *map(self.graph.sizes, zip(*rows, strict=True)))
            self.graph.note_shape(value, tuple(cut.length for cut in cuts))
        return value

    def _bounds(self, size: Size, cut: Cut) -> tuple[Size | Value, Size | Value]:
        """Counted from the end where that makes them fixed, so that ONNX clamps as Python does."""
        graph, (start, length, step, _) = self.graph, cut
        end = start + length * step
        first = start - size if isinstance(start, Varying) and fixed([start - size]) else start
        if end < 0 or (isinstance(size, Varying) and end >= size):
            return first, _FAR if step > 0 else -_FAR
        if not isinstance(end, Varying):
            return first, end
        if fixed([end - size]):
            return first, end - size
        last = graph.number(start, "int64") + graph.number(length, "int64") * step
        return first, graph.where(last < 0, -_FAR, last)

    def _positions(self, place: Place) -> Value:
        """The position in the storage of each element."""
        graph = self.graph
        positions = graph.reshape(graph.number(place.offset, "int64"), (1,) * place.ndim)
        for axis in place.long_axes():
            steps = graph.count(place.shape[axis], axis, place.ndim)
            positions = positions + steps * graph.number(place.strides[axis], "int64")
        return positions

    def _concatenated(self, pieces: list[Piece]) -> Piece | None:
        """The whole storage, if the pieces fill it side by side, as `cat` and `stack` do."""
        places = [piece.place for piece in pieces]
        model = places[0]
        if any(place.ndim != model.ndim for place in places):
            return None
        for is_new, axis in itertools.product((False, True), range(model.ndim + 1)):
            shapes = [(*p.shape[:axis], *[1] * is_new, *p.shape[axis:]) for p in places]
            if axis == len(shapes[0]):
                continue
            starts = list(itertools.accumulate((shape[axis] for shape in shapes), initial=0))
            before, after = shapes[0][:axis], shapes[0][axis + 1 :]
            whole = model.laid_out((*before, starts[-1], *after))
            parts = (
                replace(whole, shape=(*before, shape[axis], *after), offset=start * product(after))
                for shape, start in zip(shapes, starts, strict=False)
            )
            if whole.numel == self._whole(model).numel and all(
                map(Place.same_elements, parts, places)
            ):
                values = map(self.graph.reshape, (piece.value for piece in pieces), shapes)
                return self._piece(whole, self.graph.op("Concat", *values, axis=axis))
        return None

    def _overlaid(self, pieces: list[Piece]) -> Piece:
        """The whole storage after each write in turn."""
        whole = self._whole(pieces[0].place)
        if pieces[0].place.numel == whole.numel:
            result, *later = pieces
        else:
            result, later = Piece(whole, self._unwritten(whole)), pieces
        for piece in later:
            result = self._spliced(result, piece) or self._scattered(result, piece)
        return result

    def _spliced(self, base: Piece, piece: Piece) -> Piece | None:
        """Put a box of new elements between the old ones around it, one axis at a time."""
        frame = (
            base.place if base.place.cuts_for(piece.place) else base.place.split_for(piece.place)
        )
        cuts = frame.cuts_for(piece.place) if frame else None
        if frame is None or cuts is None or any(cut.step != 1 for cut in cuts):
            return None
        old = self._extract(base, frame)
        box = replace(frame, shape=tuple(cut.length for cut in cuts))
        axes = [cut.axis for cut in cuts if cut.axis is not None]
        value = self.graph.reshape(self._reordered(piece.value, piece.place.ndim, axes), box.shape)
        for axis, (size, cut) in enumerate(zip(frame.shape, list(cuts), strict=True)):
            end = cut.start + cut.length
            before, after = (
                [self._sliced(old, frame.shape, [*cuts[:axis], side, *cuts[axis + 1 :]])]
                if side.length != 0
                else []
                for side in (Cut(0, cut.start), Cut(end, size - end))
            )
            if before or after:
                value = self.graph.op("Concat", *before, value, *after, axis=axis)
            cuts[axis] = Cut(0, size)
        return self._piece(frame, value)

    def _scattered(self, base: Piece, piece: Piece) -> Piece:
        graph, whole = self.graph, self._whole(base.place)
        positions, values = (
            graph.reshape(x, (piece.place.numel,))
            for x in (self._positions(piece.place), piece.value)
        )
        old = graph.reshape(self._in_memory_order(base), whole.shape)
        return self._piece(whole, graph.op("ScatterElements", old, positions, values))

    def _piece(self, place: Place, value: Value) -> Piece:
        self.graph.note_shape(value, place.shape)
        return Piece(place, value)
