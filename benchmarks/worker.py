"""A contestant's process: it answers pickled requests on its standard input and output."""

import gc
import os
import pickle
import sys
import time
import traceback

from benchmarks import contestants
from benchmarks.footprint import resident_bytes
from benchmarks.jobs import first_losses
from benchmarks.workloads import Inference, Model, Workload


class Worker:
    def __init__(self, name: str, threads: int) -> None:
        self.contestant = contestants.load(name, threads)

    def describe(self) -> str:
        return self.contestant.describe()

    def prepare(self, workload: Workload) -> list[float]:
        """Builds the job and returns its first answers."""
        self.job = self.contestant.job(workload)
        in_batches = isinstance(workload, (Model, Inference))
        answers = first_losses(self.job) if in_batches else [self.job(1)]
        gc.collect()
        self.seconds_each = self.time(1)
        return answers

    def time(self, count: int) -> float:
        start = time.perf_counter()
        self.job(count)
        return (time.perf_counter() - start) / count

    def round(self, seconds: float) -> float:
        """Seconds for one repetition, after refilling the caches that the others emptied."""
        warm = self.time(max(1, round(seconds / 8 / self.seconds_each)))
        self.seconds_each = self.time(max(1, round(seconds / warm)))
        return self.seconds_each

    def first_steps(self, workload: Model, count: int, skipped: int = 0) -> float:
        """Seconds for `count` steps of a new model in all, after `skipped` steps."""
        self.job = self.contestant.job(workload)
        if skipped:
            self.job(skipped)
        return self.time(count) * count

    def peak_bytes(self, workload: Model, steps: int) -> int:
        """The most memory that this process has had resident, once it has trained for a while."""
        self.contestant.job(workload)(steps)
        return resident_bytes(peak=True)


def serve(name: str, threads: int) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the replies.
    worker = Worker(name, threads)
    while sys.stdin.buffer.peek():
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = True, getattr(worker, method)(*arguments)
        except Exception:
            reply = False, traceback.format_exc()
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
