"""Worker processes that make batches ahead of the training loop.

Each worker has a pipe of its own and answers its requests in order. Requests are dealt out in
turn, so batches arrive in the sampler's order, and the same seed gives the same batches.
"""

import contextlib
import itertools
import os
import pickle
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tinygrad_like import _C
from tinygrad_like.utils.data._fetch import EndOfStream, Fetcher

_SECONDS_TO_FINISH = 1.0  # for a worker that is told to stop, before it is killed


class WorkerInfo(NamedTuple):
    """Which worker this is, the seed that it was given, and its copy of the data set."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_this_worker: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a DataLoader's worker, its id, num_workers, seed and dataset; elsewhere None."""
    return _this_worker


class WorkerPool:
    """The training process's side. The workers stop when the pool is closed or dropped."""

    def __init__(
        self,
        fetcher: Fetcher,
        size: int,
        seed: int,
        init_fn: Callable[[int], object] | None,
        context: Any,
    ) -> None:
        import multiprocessing

        if context is None or isinstance(context, str):
            context = multiprocessing.get_context(context)
        self._processes: list[Any] = []
        self._pipes: list[Any] = []
        self._pending: deque[int] = deque()  # the worker that owes each batch, oldest first
        self._epoch = 0
        self.close = weakref.finalize(self, _stop, os.getpid(), self._processes, self._pipes)
        for id in range(size):
            ours, theirs = context.Pipe()
            info = WorkerInfo(id, size, seed + id, fetcher.dataset)
            process = context.Process(
                target=_work, args=(theirs, fetcher, info, init_fn), daemon=True
            )
            process.start()
            theirs.close()  # so that the worker's death ends our reading, even in mid-message
            self._processes.append(process)
            self._pipes.append(ours)

    def begin_epoch(self, requests: Iterator[Any], prefetch_factor: int) -> None:
        """Give each worker its first requests."""
        self._epoch += 1
        self._requests = requests
        for _ in range(prefetch_factor):
            for worker in range(len(self._pipes)):
                self._send_request(worker)

    def next_batch(self, timeout: float) -> Any:
        """The next batch in order. Raises what its worker raised, or EndOfStream after the last."""
        while self._pending:
            worker = self._pending.popleft()
            batch, error = pickle.loads(self._receive(worker, timeout))
            if isinstance(error, EndOfStream):
                continue
            self._send_request(worker)
            if error is None:
                return batch
            try:
                raise error
            finally:
                del error  # a cycle through this frame would keep the workers alive
        raise EndOfStream

    def _send_request(self, worker: int) -> None:
        for request in itertools.islice(self._requests, 1):
            self._pending.append(worker)
            _send_if_alive(self._pipes[worker], (self._epoch, request))

    def _receive(self, worker: int, timeout: float) -> Any:
        from multiprocessing.connection import wait

        if not self.close.alive:
            raise RuntimeError("DataLoader: this epoch's workers were stopped; start a new epoch")
        pipe, process = self._pipes[worker], self._processes[worker]
        try:
            ready = wait([pipe, process.sentinel], timeout or None)
            if pipe in ready:
                return pipe.recv_bytes()
        except (EOFError, OSError):
            ready = [process.sentinel]
        except BaseException:
            self.close()  # Ctrl-C may have left half a message in the pipe
            raise
        self.close()
        if not ready:
            raise RuntimeError(f"DataLoader timed out: worker {worker} took over {timeout} s")
        raise RuntimeError(
            f"DataLoader worker {worker} died with exit code {process.exitcode} (a negative code "
            "is a signal; -9 often means that memory ran out). Try num_workers=0 to find the cause."
        )


def _send_if_alive(pipe: Any, message: object) -> None:
    with contextlib.suppress(ConnectionError):  # a death is reported when the batch is due
        pipe.send(message)


def _stop(owner_pid: int, processes: list[Any], pipes: list[Any]) -> None:
    if os.getpid() != owner_pid:  # a forked process is dropping its copy of the pool
        return
    for pipe in pipes:
        _send_if_alive(pipe, None)
    deadline = time.monotonic() + _SECONDS_TO_FINISH
    for process, pipe in zip(processes, pipes, strict=True):
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
        process.join()
        pipe.close()


def _work(
    pipe: Any, fetcher: Fetcher, info: WorkerInfo, init_fn: Callable[[int], object] | None
) -> None:
    """A worker's life. Threads tend the pipe, so that neither end ever waits to write."""
    import queue
    import signal
    import threading

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the training process's to handle
    _become(info)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    stopping = threading.Event()

    def listen() -> None:
        while (message := _next_message(pipe)) is not None:
            inbox.put(message)
        stopping.set()
        inbox.put(None)

    def answer() -> None:
        while True:
            pipe.send_bytes(outbox.get())

    for task in (listen, answer):
        threading.Thread(target=task, daemon=True).start()

    current_epoch = None
    while (message := inbox.get()) is not None and not stopping.is_set():
        epoch, request = message
        try:
            if current_epoch is None and init_fn is not None:
                init_fn(info.id)
            if epoch != current_epoch:
                fetcher.restart()
                current_epoch = epoch
            outbox.put(pickle.dumps((fetcher.fetch(request), None), pickle.HIGHEST_PROTOCOL))
        except Exception as error:
            outbox.put(_pickled_failure(error, info.id))


def _become(info: WorkerInfo) -> None:
    """Give this process its own random streams: a forked child starts with its parent's."""
    import random

    global _this_worker
    _this_worker = info
    _C.set_num_threads(1)
    _C.default_generator.manual_seed(info.seed)
    random.seed(info.seed)
    # Scrambled, since NumPy's global generator and Python's are the same algorithm.
    np.random.seed(np.random.SeedSequence(info.seed).generate_state(4))


def _next_message(pipe: Any) -> Any:
    """Wait for the training process to write, and exit at once if it has died."""
    from multiprocessing import connection, parent_process

    parent = parent_process()
    assert parent is not None
    try:
        if parent.sentinel not in connection.wait([pipe, parent.sentinel]):
            return pipe.recv()
    except (EOFError, OSError):
        pass
    os._exit(1)


def _pickled_failure(error: Exception, worker: int) -> bytes:
    import traceback

    note = f"Raised in DataLoader worker {worker}:\n{traceback.format_exc()}"
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return pickle.dumps((None, error))
