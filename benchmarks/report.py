"""Prints results as Markdown, a row as soon as it is known."""

import math
import platform
import re
from pathlib import Path

from benchmarks.contestants import ENTRIES, OURS
from benchmarks.race import Results
from benchmarks.targets import Target


def print_header(threads: int, rounds: int, versions: list[str]) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = f"{model[1]}, {platform.machine()}" if model else platform.machine()
    print(f"{processor}; threads: {threads}; float32; medians of {rounds} alternating rounds.")
    print(f"{', '.join(versions)}, Python {platform.python_version()}.", flush=True)


def number(value: float) -> str:
    """At least three significant digits, and never an exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def verdict(met: bool) -> str:
    return "met" if met else "short"


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


class Table:
    """A column for each contestant, with the smallest figure of each row in bold."""

    def __init__(self, title: str, names: list[str], unit: float, last: list[str]) -> None:
        self.names, self.unit = names, unit
        print(f"\n### {title}\n")
        print_row(["", *(ENTRIES[name].title for name in names), *last])
        print_row(["---", *["---:"] * (len(names) + len(last))])

    def add(self, label: str, results: Results, last: list[str]) -> None:
        best = min(figures(results).values(), default=None)
        cells = []
        for name in self.names:
            result = results[name]
            text = result if isinstance(result, str) else number(result / self.unit)
            cells.append(f"**{text}**" if result == best else text)
        print_row([label, *cells, *last])


def figures(results: Results) -> dict[str, float]:
    return {name: value for name, value in results.items() if not isinstance(value, str)}


def ratio_columns(peer: str | None = None) -> list[str]:
    return [f"{ENTRIES[peer].title if peer else 'fastest peer'} / ours", "target", ""]


def ratio_cells(results: Results, target: Target) -> list[str]:
    """The peer's time over ours, the target and the verdict; blank if either did not run."""
    times = figures(results)
    ours = times.pop(OURS, None)
    peer = times.get(target.peer) if target.peer else min(times.values(), default=None)
    goal = f"{target.ratio:.2g}x"
    if ours is None or peer is None:
        return ["", goal, ""]
    return [f"{peer / ours:.2f}x", goal, verdict(peer / ours >= target.ratio)]
