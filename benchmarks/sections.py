"""The tables of the report. Each function races one kind of work and prints its rows."""

from argparse import Namespace
from functools import partial

from benchmarks import chart, footprint, report, targets, workloads
from benchmarks.contestants import EAGER, JIT, OURS
from benchmarks.race import Race, Results, alternate
from benchmarks.report import RatioTable, Table

MICROSECOND, MILLISECOND, MEGABYTE = 1e-6, 1e-3, 1e6
# Compilers have nothing to gain on a lone op, and are no packages of their own.
UNCOMPILED = (EAGER, "numpy", "torch")
PACKAGED = (*UNCOMPILED, "jax")


def among(race: Race, names: tuple[str, ...]) -> list[str]:
    return [name for name in race.names if name in names]


def train(race: Race, options: Namespace) -> None:
    table = RatioTable("Training: µs a step", race.names, MICROSECOND, targets.AHEAD)
    rows: dict[str, Results] = {}
    for name in options.models:
        model = workloads.model_named(name, options.sizes)
        rows[name] = race.run(model, race.names, options.seconds)
        label = name if options.sizes is None else f"{name} ({model})"
        table.compare(label, rows[name], targets.AHEAD if options.isa else targets.TRAINING[name])
    if options.chart:
        chart.draw(rows, options.chart)


def infer(race: Race, options: Namespace) -> None:
    table = RatioTable("Inference: µs a batch", race.names, MICROSECOND, targets.AHEAD)
    for batch in workloads.INFERENCE_BATCHES:
        for name in options.models:
            if name in workloads.INFERENCE_MODELS:
                work = workloads.inference_of(name, batch, options.sizes)
                label = f"{name}, batch {batch}" if options.sizes is None else f"{name} ({work})"
                table.compare(label, race.run(work, race.names, options.seconds))


def first_steps(race: Race, options: Namespace) -> None:
    names, model = among(race, OURS), workloads.model_named("gpt", options.sizes)
    title = "The first three steps of gpt, in a new process: ms"
    table = RatioTable(title, names, MILLISECOND, {JIT: targets.FIRST_STEPS})

    def measure(name: str, skipped: int = 0) -> float:
        return race.ask_afresh(name, "first_steps", model, 3, skipped)

    results = alternate(names, race.rounds, measure)
    table.compare("against the first three eager steps", results)
    warm = alternate(among(race, (EAGER,)), race.rounds, partial(measure, skipped=5))
    table.compare("against three later eager steps", results | warm)


def changing_shapes(race: Race, options: Namespace) -> None:
    names, title = among(race, OURS), "Forward and backward, with new shapes on every call: µs"
    table = RatioTable(title, names, MICROSECOND, {JIT: targets.CHANGING_SHAPES})
    for label, work in workloads.CHANGING_SHAPES.items():
        table.compare(f"{label} ({work})", race.run(work, names, options.seconds))


def memory(race: Race, options: Namespace) -> None:
    names, model = among(race, (*PACKAGED, JIT)), workloads.model_named("gpt", options.sizes)
    table = RatioTable("Peak resident memory: MB", names, MEGABYTE, targets.PEAK_MEMORY)
    peaks = {name: race.ask_afresh(name, "peak_bytes", model, 20) for name in names}
    table.compare("20 steps of gpt", peaks)


def add(race: Race, options: Namespace) -> None:
    names, work = among(race, UNCOMPILED), workloads.Add()
    title = "One small op, recording a gradient (NumPy records none): µs"
    table = RatioTable(title, names, MICROSECOND, {EAGER: targets.ADD})
    table.compare(f"`x + x` on {work.length} floats", race.run(work, names, options.seconds))


def matmul(race: Race, options: Namespace) -> None:
    names = among(race, UNCOMPILED)
    title = "Matrix product (rows x inner x columns; T is a transposed operand): µs"
    table = RatioTable(title, names, MICROSECOND, {EAGER: targets.MATMUL})
    for product in workloads.matmuls(options.matmul_sizes, options.sizes):
        table.compare(str(product), race.run(product, names, options.seconds / 5))


def import_time(race: Race, options: Namespace) -> None:
    names = among(race, PACKAGED)
    table = RatioTable("Import: ms", names, MILLISECOND, {EAGER: targets.IMPORT})
    measure = partial(footprint.import_seconds, threads=race.threads)
    alternate(names, 1, measure)  # A first import may compile bytecode and wait for the disk.
    table.compare("`import`", alternate(names, race.rounds, measure))


def installed_size(race: Race, options: Namespace) -> None:
    names = among(race, PACKAGED)
    table = Table("Installed size: MB", names, MEGABYTE, ["target", ""])
    sizes = {name: footprint.installed_bytes(name) for name in names}
    limit = targets.INSTALLED_MEGABYTES
    verdict = report.verdict(sizes[EAGER] < limit * MEGABYTE) if EAGER in sizes else ""
    table.add("without dependencies", sizes, [f"under {limit}", verdict])


SECTIONS = {
    "train": train,
    "infer": infer,
    "first": first_steps,
    "shapes": changing_shapes,
    "memory": memory,
    "add": add,
    "matmul": matmul,
    "import": import_time,
    "size": installed_size,
}
