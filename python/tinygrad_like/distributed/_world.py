"""The ranks of a job, and how they wait for each other without ever hanging.

Left alone, MPI waits forever for a rank that is gone, and mixes up the data of calls that do not
match. So every collective begins with a roll call, in which each rank says what it is about to do,
and a rank that exits leaves a notice that the waiting ones find.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor

_TEXT_BYTES = 256
_PIECE_BYTES = 2**30  # Before MPI 4, a count has 32 bits.
# A transfer advances only while it is polled. So a rank polls for a few milliseconds, plus the time
# that its bytes would take on a slow network, and only then starts to sleep between polls.
_POLLING_SECONDS, _SLOW_BYTES_A_SECOND, _LONGEST_SLEEP = 0.005, 5e7, 0.002


class DistError(RuntimeError):
    """The ranks disagree, or one of them has exited or does not answer."""


class World:
    """This process's link to the others. It lasts until the process exits."""

    def __init__(self, mpi: Any) -> None:
        self.mpi = mpi
        self.comm = mpi.COMM_WORLD.Dup()  # Our own, so that the script may use mpi4py as well.
        self.rank: int = self.comm.rank
        self.size: int = self.comm.size
        self.host = self.comm.Split_type(mpi.COMM_TYPE_SHARED)
        self.local_rank: int = self.host.rank
        self.pid = os.getpid()
        self.timeout = float("inf")
        self.models_wrapped = 0
        self.before_abort: Callable[[], None] = lambda: None
        self._open_call = ""  # It stays open for good if an exception cuts it short.
        self._exchanges = 0  # How many this rank has completed.
        self._exited: dict[int, tuple[int, str]] = {}  # The two above, of each rank that has left.
        self._lent: list[object] = []  # Memory that MPI may still write to.

    @contextlib.contextmanager
    def call(self, description: str, note: int = 0) -> Iterator[bool]:
        """Surrounds the exchanges of one collective, once every rank has come to the same one.

        Yields whether all ranks gave the same `note`, which costs no exchange of its own.
        """
        if self._open_call:
            raise DistError(
                f"{description}: {self._open_call} never finished, so the ranks are out of step; "
                "restart the job"
            )
        self._open_call = description
        mine = f"{note:x} {_shortened(description)}"
        answers = [text.partition(" ") for text in self.gather_texts(mine)]
        notes, _, calls = zip(*answers, strict=True)
        if calls.count(calls[0]) < self.size:
            self._open_call = ""
            raise DistError(
                f"the ranks are not making the same call:{by_rank(calls)}\nAll must make the same "
                "calls in the same order, and take the same number of training steps."
            )
        yield notes.count(notes[0]) == self.size
        self._open_call = ""

    def gather_texts(self, text: str) -> list[str]:
        """The start of a text from each rank."""
        texts = bytearray(_TEXT_BYTES * self.size)
        mine = text.encode()[:_TEXT_BYTES].ljust(_TEXT_BYTES)
        self._wait([self.comm.Iallgather(mine, texts)], len(texts))
        starts = range(0, len(texts), _TEXT_BYTES)
        return [texts[i : i + _TEXT_BYTES].rstrip().decode(errors="ignore") for i in starts]

    def reduce(self, tensor: Tensor, op: str) -> None:
        """Combines a contiguous CPU tensor of all ranks in place, by the MPI op of this name."""
        kind, combine = getattr(self.mpi, _MPI_TYPES[tensor.dtype]), getattr(self.mpi, op)
        self._transfer(
            tensor,
            True,
            lambda piece: self.comm.Iallreduce(self.mpi.IN_PLACE, [piece, kind], combine),
        )

    def broadcast(self, tensor: Tensor, source: int) -> None:
        """Overwrites a contiguous CPU tensor with the source rank's."""
        self._transfer(tensor, self.rank != source, lambda piece: self.comm.Ibcast(piece, source))

    def leave(self) -> None:
        """Tells the others that this rank is exiting, and waits until they all are."""
        _flush()
        self._exited[self.rank] = notice = self._exchanges, self._open_call
        sent = [self.comm.isend(notice, rank) for rank in range(self.size) if rank != self.rank]
        while len(self._exited) < self.size or not self.mpi.Request.Testall(sent):
            time.sleep(_LONGEST_SLEEP)
            self._read_notices()
        if any(open_call for _, open_call in self._exited.values()):
            self.abort(1)  # MPI cannot be finalized in the middle of a call.
        self.mpi.Finalize()

    def abort(self, status: int) -> None:
        """Ends every rank."""
        self.before_abort()
        hand_over_output()
        self.mpi.COMM_WORLD.Abort(status)

    def _transfer(self, tensor: Tensor, writes: bool, start: Callable[[memoryview], Any]) -> None:
        def in_pieces(memory: memoryview) -> None:
            starts = range(0, len(memory), _PIECE_BYTES)
            self._wait([start(memory[i : i + _PIECE_BYTES]) for i in starts], len(memory))

        self._lent.append(tensor)
        _C.with_buffers([tensor], writes, in_pieces)

    def _wait(self, requests: list[Any], nbytes: int) -> None:
        """MPI's own wait would hog a core, and heed neither Ctrl-C nor a rank that has gone."""
        self._lent.append(requests)
        began = time.monotonic()
        while not self.mpi.Request.Testall(requests):
            waited = time.monotonic() - began
            if waited < _POLLING_SECONDS + nbytes / _SLOW_BYTES_A_SECOND:
                os.sched_yield()
            else:
                self._check_on_the_others(waited)
                time.sleep(min(waited / 50, _LONGEST_SLEEP))
        self._lent.clear()
        self._exchanges += 1

    def _check_on_the_others(self, waited: float) -> None:
        self._read_notices()
        for rank, (exchanges, _) in self._exited.items():
            if exchanges <= self._exchanges:
                raise DistError(
                    f"rank {rank} has exited, while rank {self.rank} waits for it in "
                    f"{self._open_call}. Unless it failed, the ranks made different numbers of "
                    "calls or training steps."
                )
        if waited > self.timeout:
            raise DistError(
                f"rank {self.rank} has waited {self.timeout:g} s for the others in "
                f"{self._open_call}. If they are only slow, give init_process_group a longer "
                "timeout."
            )

    def _read_notices(self) -> None:
        status = self.mpi.Status()
        while message := self.comm.improbe(status=status):
            self._exited[status.source] = message.recv()


_MPI_TYPES = {
    _C.bool: "UINT8_T",
    _C.uint8: "UINT8_T",
    _C.int8: "INT8_T",
    _C.int16: "INT16_T",
    _C.int32: "INT32_T",
    _C.int64: "INT64_T",
    _C.float32: "FLOAT",
    _C.float64: "DOUBLE",
}


def _shortened(text: str) -> str:
    """Leaves room for a note. Texts that differ only past the cut still differ."""
    data, room = text.encode(), _TEXT_BYTES - 48
    if len(data) <= room:
        return text
    import zlib

    return f"{data[:room].decode(errors='ignore')}... ({zlib.crc32(data):08x})"


def by_rank(texts: Iterable[str]) -> str:
    """An indented line for each distinct text that is not empty, after the ranks that gave it."""
    ranks: dict[str, list[str]] = {}
    for rank, text in enumerate(texts):
        if text:
            ranks.setdefault(text, []).append(str(rank))
    return "".join(f"\n  rank {', '.join(names)}: {text}" for text, names in ranks.items())


def hand_over_output() -> None:
    """Gives the launcher time to pass on what was printed, which it may drop once a rank dies."""
    _flush()
    time.sleep(0.2)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # It may be None or closed.
            stream.flush()
