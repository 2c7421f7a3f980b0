"""What each pass of tg.jit gains: a step's time without that pass, over its time with all of them.

A dash means that the plan is the same without it. The last column compares eager in the same way.
"""

import argparse
import statistics
import time

import tinygrad_like as tg
from benchmarks.kinds import KINDS
from benchmarks.untuned_models import MODELS, step_and_batch
from tinygrad_like import _C

EVERY_MODEL = MODELS | KINDS
ROUNDS, SECONDS_A_ROUND = 31, 0.01


def planned(step, batch, passes):
    _C.set_jit_passes(passes)
    jitted = tg.jit(step)
    for _ in range(4):
        jitted(*batch)
    return jitted


def seconds(step, batch):
    step(*batch)  # Another contestant has just had the caches.
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS_A_ROUND:
        step(*batch)
        calls += 1
    return elapsed / calls


def gains(model, scale):
    step, batch = step_and_batch(tg, model, scale)
    passes = _C.jit_passes()
    steps = {"all": planned(step, batch, passes), "eager": step}
    for name in passes:
        without = planned(step, batch, [other for other in passes if other != name])
        if without.plan() != steps["all"].plan():
            steps[name] = without
    rounds = [{name: seconds(each, batch) for name, each in steps.items()} for _ in range(ROUNDS)]
    return {
        name: statistics.median(times[name] / times["all"] for times in rounds) for name in steps
    }


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.passes", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=EVERY_MODEL, default=list(EVERY_MODEL))
    parser.add_argument("--scale", type=int, default=1, help="multiplies each batch")
    options = parser.parse_args()
    columns = [*_C.jit_passes(), "eager"]
    print("| | " + " | ".join(columns) + " |\n|---|" + "--:|" * len(columns))
    for name in options.models:
        found = gains(EVERY_MODEL[name], options.scale)
        cells = [f"{found[column]:.2f}" if column in found else "-" for column in columns]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
