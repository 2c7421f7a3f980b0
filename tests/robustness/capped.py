"""Runs cases in a forked child, where a crash, a hang or a grab for memory can be reported."""

import faulthandler
import mmap
import os
import re
import reprlib
import resource
import signal
import traceback
from pathlib import Path

from hypothesis import Phase, settings

from tinygrad_like import _C

# The report names the case, and each attempt to shrink a hang would take seconds.
unshrunk = settings(phases=[Phase.generate])
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 1500

# Where `new` would throw, AddressSanitizer ends the process.
_SANITIZER_OUT_OF_MEMORY = re.compile(r"(out-of-memory|allocation-size-too-big) .* operator new")


def process_megabytes(field):
    """A size from /proc/self/status, such as VmRSS."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def assert_survives(check, cases, *, seconds, megabytes):
    """`check` must return for each case within `seconds` of processor time."""
    progress = memoryview(mmap.mmap(-1, 8)).cast("q")
    failures = []
    _C.empty_cache()  # What earlier tests left would slow the fork, and add to the child's room.
    while progress[0] < len(cases) and len(failures) < 10:
        # The log is emptied for every case, and a file on a disk would wait for its journal.
        with open(os.memfd_create("log"), "w+", errors="replace") as log:
            if (child := os.fork()) == 0:
                _work(check, cases, progress, log, seconds, megabytes)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            log.seek(0)
            output = log.read()
        if status == 0 and progress[0] == len(cases):
            break
        if not _SANITIZER_OUT_OF_MEMORY.search(output):
            end = "hung" if status in (-signal.SIGPROF, -signal.SIGALRM) else f"status {status}"
            failures.append(f"{end}: {_short.repr(cases[progress[0]])}\n{output[:2500]}")
        progress[0] += 1
    assert not failures, "\n".join(failures)


def _work(check, cases, progress, log, seconds, megabytes):
    try:
        faulthandler.disable()
        os.dup2(log.fileno(), 2)
        limit = int((process_megabytes("VmSize") + megabytes) * 2**20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for timer in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(timer, signal.SIG_DFL)
        for case in cases[progress[0] :]:
            log.truncate(0)
            log.seek(0)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            signal.alarm(300)  # a deadlock uses no processor time
            check(case)
            progress[0] += 1
        os._exit(0)
    except BaseException:
        os.write(2, traceback.format_exc(-4).encode(errors="replace"))
    finally:
        os._exit(1)
