"""How much two training processes slow each other down on the same cores.

Fair sharing doubles the time of a step. Threads that spin at a barrier while their partner is off
the core can make it 50 times longer.
"""

import argparse
import multiprocessing
import time

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn


def train(seconds, start, results):
    model = nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)
    )
    optimizer = tg.optim.Adam(model.parameters())
    x, y = tg.randn(128, 784), tg.randint(10, (128,))
    start.wait()
    began, steps = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
        steps += 1
    results.put((time.perf_counter() - began) / steps)


def slowest_step_time(processes, seconds):
    context = multiprocessing.get_context("spawn")  # a forked child would run on one thread
    start, results = context.Barrier(processes), context.Queue()
    workers = [
        context.Process(target=train, args=(seconds, start, results)) for _ in range(processes)
    ]
    for worker in workers:
        worker.start()
    times = [results.get(timeout=seconds + 60) for _ in workers]
    for worker in workers:
        worker.join()
    return max(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="how long each run trains")
    seconds = parser.parse_args().seconds
    alone, together = slowest_step_time(1, seconds), slowest_step_time(2, seconds)
    print(f"{tg.get_num_threads()} threads a process")
    print(f"alone:       {alone * 1e6:8.0f} µs a step")
    print(f"two at once: {together * 1e6:8.0f} µs a step, {together / alone:.1f} times as long")


if __name__ == "__main__":
    main()
