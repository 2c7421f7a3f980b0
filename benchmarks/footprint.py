"""What a package costs besides its work: the time to import it, disk space and memory."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.contestants import ENTRIES, environment

TIMED_IMPORT = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"


def import_seconds(name: str, threads: int) -> float:
    """Measured in a fresh interpreter, leaving out its own start-up."""
    command = [sys.executable, "-c", TIMED_IMPORT.format(ENTRIES[name].packages[0])]
    return float(subprocess.check_output(command, env=environment(name, threads)))


def resident_bytes(peak: bool = False) -> int:
    """Of this process. Unlike getrusage's peak, it leaves out what the parent had before exec."""
    field = "VmHWM" if peak else "VmRSS"
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def installed_bytes(name: str) -> int:
    """The contestant's packages and the libraries bundled with them, without dependencies."""
    folders = set()
    for package in ENTRIES[name].packages:
        for location in find_spec(package).submodule_search_locations:
            folders |= {Path(location), Path(f"{location}.libs")}
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return sum(path.stat().st_size for path in files)
