"""Draws the training ratios as a bar chart."""

import argparse
from pathlib import Path

from benchmarks.contestants import EAGER, ENTRIES, JIT, OURS
from benchmarks.race import Results
from benchmarks.report import figures, ratio

BARS = {EAGER: ("eager", "#a9c4e0"), JIT: ("tg.jit", "#1f5fa8")}
WIDTH = 0.4


def chart_path(text: str) -> Path:
    """Checked with the options, so that a long race does not end without its chart."""
    path = Path(text)
    if path.suffix not in (".svg", ".png") or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"expected an .svg or .png in an existing folder: {text}")
    return path


def draw(rows: dict[str, Results], path: Path) -> None:
    """A pair of bars for each workload: the fastest peer's time over ours."""
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots()
    for side, (name, (label, color)) in enumerate(BARS.items()):
        ratios = {place: ratio(results, name) for place, results in enumerate(rows.values())}
        heights = {place + (side - 0.5) * WIDTH: r for place, r in ratios.items() if r is not None}
        if heights:
            bars = axes.bar(list(heights), list(heights.values()), WIDTH, label=label, color=color)
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8, bbox=backing)
    axes.axhline(1, color="#333333", linewidth=1, linestyle="--", label="fastest peer")
    axes.set_xticks(range(len(rows)), [name.replace("-", "\n") for name in rows])
    axes.yaxis.set_major_formatter("{x:g}\N{MULTIPLICATION SIGN}")
    axes.margins(x=0.01, y=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, ncols=3, loc="outside lower center")
    ran = {name for results in rows.values() for name in figures(results)} - set(OURS)
    titles = {name: entry.title for name, entry in ENTRIES.items()} | {"compiled": "torch.compile"}
    peers = ", ".join(title for name, title in titles.items() if name in ran)
    axes.set_title(f"Training speed over the fastest of {peers}", loc="left", fontsize=11)
    # Text stays text, and equal figures give an equal file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(path, metadata={"Date": None})
