"""Times the ways in and out, and four more models, beside PyTorch: python -m benchmarks.interfaces

With --growth it runs ours at the usual size and at ten times that, each in a fresh process, and
fails if time or memory grows much faster than the job.
"""

import argparse
import importlib
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import untuned_models
from benchmarks.apart import Apart
from benchmarks.footprint import resident_bytes
from benchmarks.race import alternate

ROUND_SECONDS = 0.03
GROWTH = 10
# A job ten times the size may leave a cache, so its time gets more room than its memory.
MOST_GROWTH = {"time": 3 * GROWTH, "memory": 1.25 * GROWTH}
NOISE_BYTES = 2 << 20


def matrix(rows, columns=100):
    return np.random.default_rng(0).random((rows, columns), np.float32)


def from_lists(tg, scale):
    lists = matrix(1000 * scale).tolist()
    return lambda: tg.tensor(lists)


def from_short_lists(tg, scale):
    lists = [[i, i + 1, i + 2] for i in range(1000 * scale)]
    return lambda: [tg.tensor(items) for items in lists]


def from_array(tg, scale):
    array = matrix(10_000 * scale)
    return lambda: tg.tensor(array)


def from_small_arrays(tg, scale):
    arrays = list(matrix(1000 * scale, 8))
    return lambda: [tg.tensor(array) for array in arrays]


def shared_with_numpy(tg, scale):
    arrays = list(matrix(1000 * scale, 8))
    return lambda: [tg.from_numpy(array).numpy() for array in arrays]


def tolist(tg, scale):
    return tg.tensor(matrix(1000 * scale)).tolist


def reading_in_a_loop(tg, scale):
    x = tg.tensor(matrix(1000 * scale))
    return lambda: sum(x[i, 3].item() for i in range(len(x)))


def writing_in_a_loop(tg, scale):
    x = tg.tensor(matrix(1000 * scale))

    def write():
        for i in range(len(x)):
            x[i, 3] = 0.5

    return write


def gradient_of_a_loop(tg, scale):
    x = tg.tensor(matrix(300 * scale), requires_grad=True)
    return lambda: tg.stack([x[i].sum() for i in range(len(x))]).sum().backward()


def epoch(tg, dataset):
    loader = tg.utils.data.DataLoader(dataset, 64, shuffle=True)
    return lambda: sum(1 for _ in loader)


def loader_of_tensors(tg, scale):
    rows = tg.tensor(matrix(2000 * scale))
    return epoch(tg, tg.utils.data.TensorDataset(rows, tg.arange(len(rows))))


def loader_of_arrays(tg, scale):
    return epoch(tg, [(row, label) for label, row in enumerate(matrix(2000 * scale))])


def checkpoint(tg, count, rows):
    folder = tempfile.TemporaryDirectory()
    state = {f"layer{i}.weight": tg.tensor(matrix(rows)) for i in range(count)}
    # The closures keep the folder alive.
    return (
        lambda: tg.save(state, Path(folder.name, "state")),
        lambda: [tensor.sum() for tensor in tg.load(Path(folder.name, "state")).values()],
    )


def save(tg, scale):
    return checkpoint(tg, 20, 2500 * scale)[0]


def load(tg, scale, count=20, rows=2500):
    write, read = checkpoint(tg, count, rows * scale)
    write()
    return read


def save_many_small(tg, scale):
    return checkpoint(tg, 300 * scale, 3)[0]


def load_many_small(tg, scale):
    return load(tg, 1, 300 * scale, 3)


INTERFACES = {
    interface.__name__: interface
    for interface in (
        *(from_lists, from_short_lists, from_array, from_small_arrays, shared_with_numpy, tolist),
        *(reading_in_a_loop, writing_in_a_loop, gradient_of_a_loop),
        *(loader_of_tensors, loader_of_arrays, save, load, save_many_small, load_many_small),
    )
}
job = None  # In a contestant's process, what it is timing.


def library_of(contestant):
    return importlib.import_module("torch" if contestant == "torch" else "tinygrad_like")


def prepare(contestant, name, scale=1):
    """Builds the job, and returns its third answer if it is a model's loss."""
    global job
    tg = library_of(contestant)
    if name in INTERFACES:
        job = INTERFACES[name](tg, scale)
        job()
        return None
    job = untuned_models.training_step(tg, name, scale, jitted=contestant == "jit")
    return [job().item() for _ in range(3)][-1]


def one_round():
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
        job()
        count += 1
    return elapsed / count


def cost(contestant, name, scale):
    """Seconds a repetition, and the memory that the job added to the process."""
    library_of(contestant)
    before = resident_bytes()
    prepare(contestant, name, scale)
    return {"time": min(one_round(), one_round()), "memory": resident_bytes(peak=True) - before}


def ours_for(name):
    return ["tg"] if name in INTERFACES else ["tg", "jit"]


def race(names, threads):
    print(f"{'ms':20}{'ours':>9}{'tg.jit':>9}{'PyTorch':>9}{'ratio':>8}{'tg.jit':>8}")
    with ExitStack() as stack:
        processes = {n: stack.enter_context(Apart(n, threads)) for n in ("tg", "jit", "torch")}
        for name in names:
            runners = [*ours_for(name), "torch"]
            losses = [processes[n].call(prepare, n, name) for n in runners]
            if name not in INTERFACES and not np.allclose(losses, losses[-1], rtol=2e-3):
                sys.exit(f"{name}: the losses of {runners} disagree: {losses}")
            times = alternate(runners, 5, lambda n: processes[n].call(one_round))
            cells = [f"{1e3 * times[n]:9.3f}" if n in times else " " * 9 for n in processes]
            ratios = [f"{times['torch'] / times[n]:7.2f}x" for n in ours_for(name)]
            print(f"{name:20}{''.join(cells + ratios)}", flush=True)


def growth_of(contestant, name, threads):
    costs = []
    for scale in (1, GROWTH):
        with Apart(contestant, threads, hoard_memory=False) as process:
            costs.append(process.call(cost, contestant, name, scale))
    usual, large = costs
    usual["memory"] = max(usual["memory"], NOISE_BYTES)
    return {kind: large[kind] / usual[kind] for kind in MOST_GROWTH}


def check_growth(names, threads):
    """A job that outgrows a cache slows anyone down, so a steep row is held against PyTorch's."""
    print(f"{f'at {GROWTH} times the size':26}{'time':>8}{'memory':>8}")
    too_fast = []
    for name in names:
        for contestant in ours_for(name):
            growth = growth_of(contestant, name, threads)
            title = name + ", tg.jit" * (contestant == "jit")
            print(f"{title:26}{growth['time']:7.1f}x{growth['memory']:7.1f}x", flush=True)
            if steep := [kind for kind in growth if growth[kind] > MOST_GROWTH[kind]]:
                theirs = growth_of("torch", name, threads)
                print(f"{'  PyTorch':26}{theirs['time']:7.1f}x{theirs['memory']:7.1f}x")
                too_fast += [f"{k} of {title}" for k in steep if growth[k] > 1.25 * theirs[k]]
    if too_fast:
        sys.exit("grows faster than the job: " + "; ".join(too_fast))


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the rows")
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    threads = options.threads or library_of("tg").get_num_threads()
    names = [
        name for name in (*INTERFACES, *untuned_models.MODELS) if re.search(options.pattern, name)
    ]
    (check_growth if options.growth else race)(names, threads)


if __name__ == "__main__":
    main()
