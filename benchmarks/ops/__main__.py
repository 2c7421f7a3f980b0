"""Times every op beside NumPy and PyTorch, and prints the worst ratios first."""

import argparse
import json
import re
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median

import tinygrad_like as tg
from benchmarks.apart import Apart
from benchmarks.ops.cases import all_cases, jobs_for
from benchmarks.ops.operands import SIZES
from benchmarks.ops.spellings import EVERYDAY
from benchmarks.ops.timing import MODULES, measure

DTYPES = ("float32", "float64", "int64")
LAYOUTS = ("contiguous", "transposed", "broadcast")
PASSES = ("forward", "backward")


def parse_options():
    parser = argparse.ArgumentParser("python -m benchmarks.ops", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="a regular expression that an op's name starts with")
    add("--everyday", action="store_true", help="only the ops that most programs spend time in")
    add("--size", nargs="+", choices=SIZES, default=list(SIZES))
    add("--dtype", nargs="+", choices=DTYPES, default=DTYPES)
    add("--layout", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    add("--shard", default="1/1", metavar="I/N", help="time the I-th of every N ops")
    add("--libraries", nargs="*", choices=MODULES, default=list(MODULES), help="whom to time now")
    add("--file", type=Path, help="keeps the times, so that shards and reruns add up to one report")
    add("--worst", type=int, default=30, help="how many ops to list")
    add("--every-row", action="store_true", help="list more than each op's worst row")
    add("--passes", type=int, default=3, help="how often to time every row; the best counts")
    add("--threads", type=int, default=tg.get_num_threads())
    return parser.parse_args()


def one_pass(cases, options):
    """Yields (row, library, seconds). The libraries take turns, so drift falls on all alike."""
    with ExitStack() as stack:
        processes = {n: stack.enter_context(Apart(n, options.threads)) for n in options.libraries}
        for case in cases:
            for name, process in processes.items():
                jobs = jobs_for(case, name, options.size, options.dtype, options.layout)
                for job, pair in zip(jobs, process.call(measure, name, jobs), strict=True):
                    for direction, time in zip(PASSES, pair, strict=True):
                        if time is not None:
                            yield "|".join([case.id, *job[1:4], direction]), name, time


def run(cases, options, times):
    """Each pass has new processes, which get other memory and may get better placed cores."""
    best = {}
    for _ in range(options.passes):
        for row, name, time in one_pass(cases, options):
            best[row, name] = min(time, best.get((row, name), time))
            times.setdefault(row, {})[name] = best[row, name]


def is_everyday(id):
    return id.split()[0] in EVERYDAY


def is_chosen(id, options):
    return re.match(options.pattern, id) and (is_everyday(id) or not options.everyday)


def report(times, options):
    rows = []
    for key, each in times.items():
        id, size, dtype, layout, _ = labels = key.split("|")
        peers = [time for name, time in each.items() if name != "tg"]
        chosen = size in options.size and dtype in options.dtype and layout in options.layout
        if peers and "tg" in each and chosen and is_chosen(id, options):
            rows.append((min(peers) / each["tg"], labels, each))
    rows.sort(key=lambda row: row[:2])

    listed = {}
    for row in rows:
        listed.setdefault(tuple(row[1]) if options.every_row else row[1][0], row)
    print(f"{'µs; * marks everyday ops':69}{'ours':>9}{'PyTorch':>9}{'NumPy':>9}  ratio")
    for ratio, (id, size, dtype, layout, direction), each in list(listed.values())[: options.worst]:
        cells = "".join(f"{1e6 * each[n]:9.2f}" if n in each else " " * 9 for n in MODULES)
        title = id + " *" * is_everyday(id)
        print(f"{title:34.34} {size:6} {dtype:7} {layout:10} {direction:8}{cells} {ratio:5.2f}x")

    print(f"\n{'':12}{'rows':>6}{'under 0.9x':>12}  geometric mean  median")
    groups = {
        label: [ratio for ratio, labels, _ in rows if label in labels[1:]]
        for label in (*SIZES, *DTYPES, *LAYOUTS, *PASSES)
    }
    groups["everyday"] = [ratio for ratio, labels, _ in rows if is_everyday(labels[0])]
    groups["all"] = [ratio for ratio, *_ in rows]
    for label, ratios in groups.items():
        if ratios:
            slow = sum(ratio < 0.9 for ratio in ratios)
            means = f"{geometric_mean(ratios):15.2f}x{median(ratios):7.2f}x"
            print(f"{label:12}{len(ratios):6}{slow:12}{means}")


def main():
    options = parse_options()
    shard, shards = map(int, options.shard.split("/"))
    cases = [case for case in all_cases() if is_chosen(case.id, options)]
    times = json.loads(options.file.read_text()) if options.file and options.file.exists() else {}
    try:
        run(cases[shard - 1 :: shards], options, times)
    finally:
        if options.file:
            options.file.write_text(json.dumps(times))
    report(times, options)


if __name__ == "__main__":
    main()
