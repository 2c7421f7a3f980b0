"""Races tinygrad_like against NumPy, and against PyTorch and JAX where they are installed.

    python -m benchmarks                          everything
    python -m benchmarks mlp32 cnn -c tg torch    two workloads, two contestants
    python -m benchmarks train --sizes 1          all training steps, at other sizes

Runs on Linux. The exit status is 1 if a contestant fails or disagrees with the others;
a missed target does not change it.
"""

import argparse
import os
import sys
from functools import partial

from benchmarks import footprint, report, targets
from benchmarks.contestants import ENTRIES, OURS, is_installed
from benchmarks.options import parser_with_shared_options, positive, thread_count
from benchmarks.race import ContestantError, Race, alternate
from benchmarks.report import Table, ratio_cells, ratio_columns
from benchmarks.workloads import MATMUL_SIZES, MODELS, Add, matmuls, model_named

MICROSECOND, MILLISECOND, MEGABYTE = 1e-6, 1e-3, 1e6
# Compilers have nothing to gain on a lone op, and compiled PyTorch is no package of its own.
EAGER = (OURS, "numpy", "torch")
PACKAGED = (*EAGER, "jax")


def train_section(race: Race, options: argparse.Namespace) -> None:
    table = Table("Training: µs a step", race.names, MICROSECOND, ratio_columns())
    for name, target in targets.TRAINING.items():
        if {name, "train"} & set(options.workloads):
            model = model_named(name, options.sizes)
            results = race.run(model, race.names, options.seconds)
            label = name if options.sizes is None else f"{name} ({model})"
            table.add(label, results, ratio_cells(results, target))


def add_section(race: Race, options: argparse.Namespace) -> None:
    names = [name for name in race.names if name in EAGER]
    title = "One small op, recording a gradient (NumPy records none): µs"
    table = Table(title, names, MICROSECOND, ratio_columns(targets.ADD.peer))
    results = race.run(Add(), names, options.seconds)
    table.add(f"`x + x` on {Add.length} floats", results, ratio_cells(results, targets.ADD))


def matmul_section(race: Race, options: argparse.Namespace) -> None:
    names = [name for name in race.names if name in EAGER]
    title = "Matrix product (rows x inner x columns; T is a transposed operand): µs"
    table = Table(title, names, MICROSECOND, ratio_columns(targets.MATMUL.peer))
    for product in matmuls(options.matmul_sizes, options.sizes):
        results = race.run(product, names, options.seconds / 5)
        table.add(str(product), results, ratio_cells(results, targets.MATMUL))


def import_section(race: Race, options: argparse.Namespace) -> None:
    names = [name for name in race.names if name in PACKAGED]
    table = Table("Import: ms", names, MILLISECOND, ratio_columns(targets.IMPORT.peer))
    measure = partial(footprint.import_seconds, threads=race.threads)
    alternate(names, 1, measure)  # A first import may compile bytecode and wait for the disk.
    results = alternate(names, race.rounds, measure)
    table.add("`import`", results, ratio_cells(results, targets.IMPORT))


def size_section(race: Race, options: argparse.Namespace) -> None:
    names = [name for name in race.names if name in PACKAGED]
    table = Table("Installed size: MB", names, MEGABYTE, ["target", ""])
    sizes = {name: footprint.installed_bytes(name) for name in names}
    limit = targets.INSTALLED_MEGABYTES
    verdict = report.verdict(sizes[OURS] < limit * MEGABYTE) if OURS in sizes else ""
    table.add("without dependencies", sizes, [f"under {limit}", verdict])


SECTIONS = {
    "train": train_section,
    "add": add_section,
    "matmul": matmul_section,
    "import": import_section,
    "size": size_section,
}


def parse_options() -> argparse.Namespace:
    parser = parser_with_shared_options("benchmarks", __doc__)
    known = [*SECTIONS, *MODELS]
    parser.add_argument(
        "workloads", nargs="*", default=list(SECTIONS), help=f"any of: {', '.join(known)}"
    )
    parser.add_argument(
        "-c",
        "--contestants",
        nargs="+",
        choices=ENTRIES,
        default=[name for name in ENTRIES if name == OURS or is_installed(name)],
        help="default: all that are installed",
    )
    parser.add_argument("--rounds", type=positive(int), default=11, help="default: %(default)s")
    parser.add_argument(
        "--seconds",
        type=positive(float),
        default=0.15,
        help="a round, for each contestant; a fifth of it for matmul (default: %(default)s)",
    )
    parser.add_argument(
        "--matmul-sizes", type=positive(int), nargs="+", default=MATMUL_SIZES, metavar="N"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.workloads if name not in known]:
        parser.error(f"no workload {', '.join(unknown)}: choose from {', '.join(known)}")
    if missing := [name for name in options.contestants if not is_installed(name)]:
        parser.error(f"not installed: {', '.join(ENTRIES[name].packages[0] for name in missing)}")
    if (options.threads or 0) > (cores := len(os.sched_getaffinity(0))):
        parser.error(f"--threads {options.threads} is more than the {cores} cores available")
    return options


def main() -> int:
    options = parse_options()
    names = [name for name in ENTRIES if name in options.contestants]
    chosen = {"train" if name in MODELS else name for name in options.workloads}
    with Race(names, thread_count(options), options.rounds) as race:
        report.print_header(race.threads, race.rounds, race.versions())
        for name, section in SECTIONS.items():
            if name in chosen:
                section(race, options)
    return 1 if race.faults else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ContestantError as error:
        sys.exit(f"A contestant failed: {error}")
