"""`tg.profile()`: the time, arithmetic and memory traffic of each kernel."""

from __future__ import annotations

import os
from collections import defaultdict
from typing import Any, NamedTuple

from tinygrad_like import _C


class Event(NamedTuple):
    """One run of one kernel. Times are in nanoseconds."""

    name: str
    shapes: str
    start: int
    duration: int
    thread: int
    flops: float
    bytes: float


class profile(_C.Mode):
    """Records the kernels that run, in any thread, during a `with` block. Print it afterwards."""

    _exchange = staticmethod(_C.set_profiling)

    def __init__(self) -> None:
        self._record: dict[str, Any] = {}
        self._arguments = (self._record, True)

    def events(self) -> list[Event]:
        """Every kernel run that was recorded."""
        if "events" not in self._record:
            raise RuntimeError("profile: the results are ready once the `with` block has ended")
        return [Event(*event) for event in self._record["events"]]

    def table(self, *, by_shape: bool = False) -> str:
        """A row for each kernel, or for each kernel and its shapes, with the slowest first."""
        groups: dict[str, list[Event]] = defaultdict(list)
        for event in self.events():
            groups[f"{event.name} {event.shapes}" if by_shape else event.name].append(event)
        ordered = sorted(groups.items(), key=lambda group: _duration(group[1]), reverse=True)
        whole = _duration(self.events())
        rows = [["kernel", "calls", "time (µs)", "share", "GFLOP/s", "GB/s"]]
        rows += [_row(*group, whole) for group in [*ordered, ("total", self.events())]]
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows
        )

    def __str__(self) -> str:
        return self.table()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline that Perfetto and chrome://tracing open."""
        import json

        origin = min((event.start for event in self.events()), default=0)
        spans = [
            {
                "name": event.name,
                "ph": "X",
                "ts": (event.start - origin) / 1e3,
                "dur": event.duration / 1e3,
                "pid": os.getpid(),
                "tid": event.thread,
                "args": {"shapes": event.shapes, "flops": event.flops, "bytes": event.bytes},
            }
            for event in self.events()
        ]
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": spans, "displayTimeUnit": "ns"}, file)


def _duration(events: list[Event]) -> int:
    return sum(event.duration for event in events)


def _row(name: str, events: list[Event], whole: int) -> list[str]:
    duration = _duration(events)
    # A count for each nanosecond is billions a second.
    flops = sum(event.flops for event in events) / max(duration, 1)
    traffic = sum(event.bytes for event in events) / max(duration, 1)
    time, share = f"{duration / 1e3:,.1f}", f"{duration / max(whole, 1):.1%}"
    return [name, f"{len(events):,}", time, share, f"{flops:.1f}", f"{traffic:.1f}"]
