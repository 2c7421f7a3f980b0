"""Starting MPI in a process, and ending the whole job when the process fails."""

from __future__ import annotations

import atexit
import os
import sys
from typing import Any

from tinygrad_like import _C
from tinygrad_like._common._extras import needs
from tinygrad_like.distributed._world import DistError, World, hand_over_output

# Where launchers say how many ranks they started. Those that can run inside Slurm come first.
_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def start(timeout: float) -> World:
    """Joins the other ranks. MPI allows this once in a process's life."""
    world = _joined(_imported_mpi(), timeout)
    atexit.unregister(_die_loudly_after_an_exception)
    atexit.register(_leave, world)
    _require_the_launched_size(world)
    if world.size > 1:
        _abort_on_exceptions(world)
        _share_cores(world)
    return world


def _joined(mpi: Any, timeout: float) -> World:
    from tinygrad_like.distributed._watchdog import Watchdog

    watchdog = Watchdog(timeout) if _launched_size() else None
    if watchdog:
        atexit.register(watchdog.dismiss)
    if not mpi.Is_initialized():
        mpi.Init_thread()
    world = World(mpi)
    if watchdog:
        watchdog.joined(world.rank)
        world.before_abort = watchdog.dismiss
    return world


def _imported_mpi() -> Any:
    with needs("mpi"):
        import mpi4py
    # mpi4py would also finalize in forked children, and so cut their parent off.
    mpi4py.rc(initialize=False, finalize=False)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        error.add_note("mpi4py needs an MPI library: load your cluster's, or `pip install mpich`")
        raise
    return MPI


def _launched_size() -> str | None:
    """The launcher's variable, as "PMI_SIZE=4", if it has started several ranks."""
    name = next((name for name in _SIZE_VARIABLES if name in os.environ), None)
    return f"{name}={os.environ[name]}" if name and os.environ[name] != "1" else None


def _require_the_launched_size(world: World) -> None:
    if world.size == 1 and (setting := _launched_size()):
        raise DistError(
            f"init_process_group: the launcher set {setting}, but {world.mpi.get_vendor()[0]} "
            "finds this process alone, so each would train by itself. Use the mpiexec that came "
            "with that library or, with srun, the matching --mpi option."
        )


def _share_cores(world: World) -> None:
    """Divides each core among the ranks that may run on it, unless the user has chosen a count."""
    mine = os.sched_getaffinity(0)
    everyones = world.host.allgather(mine)
    if "OMP_NUM_THREADS" not in os.environ and _C.get_num_threads() == _usable(len(mine)):
        _C.set_num_threads(fair_share(mine, everyones))


def fair_share(mine: set[int], everyones: list[set[int]]) -> int:
    """How many threads suit a rank, given the cores on which each rank of its host may run."""
    cores = sum(1 / sum(core in theirs for theirs in everyones) for core in mine)
    of_quota = _usable(2**20) // len(everyones)
    return max(1, min(int(cores + 1e-9), of_quota))


def _usable(cores: int) -> int:
    """As many of these cores as a container's quota allows."""
    return _C.default_num_threads(cores, "")


def _abort_on_exceptions(world: World) -> None:
    print_exception = sys.excepthook

    def print_and_abort(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        print_exception(kind, error, traceback)
        if os.getpid() == world.pid and not world.mpi.Is_finalized():
            sys.stderr.write(f"Rank {world.rank} raised {kind.__name__}; ending the job.\n")
            world.abort(130 if issubclass(kind, KeyboardInterrupt) else 1)

    sys.excepthook = print_and_abort


def _leave(world: World) -> None:
    if os.getpid() == world.pid and not world.mpi.Is_finalized():
        try:
            world.leave()
        except KeyboardInterrupt:
            world.abort(130)


def _die_loudly_after_an_exception() -> None:
    """MPICH's launcher overlooks a rank that exits before it joins, unless a signal ends it."""
    import signal

    from tinygrad_like.distributed._watchdog import MPICH_PROXY, process

    parent = process(os.getppid())  # A rank's own subprocesses have its variables too.
    if hasattr(sys, "last_value") and parent and parent.name == MPICH_PROXY:
        rank = os.environ.get("PMI_RANK")
        sys.stderr.write(f"Rank {rank} failed before init_process_group; ending the job.\n")
        hand_over_output()
        signal.raise_signal(signal.SIGKILL)


if os.environ.get("PMI_SIZE", "1") != "1":
    atexit.register(_die_loudly_after_an_exception)
