"""Finding the op that first makes a NaN or an infinity."""

import os
import sys
from types import FrameType

from tinygrad_like import _C

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def users_line() -> str:
    """The innermost running line outside this package, as a traceback would show it.

    The native anomaly check calls this.
    """
    import linecache

    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    name, number = frame.f_code.co_filename, frame.f_lineno
    source = linecache.getline(name, number, frame.f_globals).strip()
    line = f'File "{name}", line {number}, in {frame.f_code.co_name}\n    {source}'.rstrip()
    return line.encode(errors="backslashreplace").decode()


class set_detect_anomaly:
    """Turns anomaly detection on or off for this thread: at once, or for a `with` block."""

    def __init__(self, mode: bool) -> None:
        self._before = _C.set_anomaly_enabled(mode)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _C.set_anomaly_enabled(self._before)


class detect_anomaly:
    """In this block, the first op that makes a NaN or an infinity from finite inputs raises.

    That holds for derivatives too, and the error names the line that called the op. Every result
    is read, so it is slow.
    """

    def __enter__(self) -> None:
        self._before = _C.set_anomaly_enabled(True)

    def __exit__(self, *exception: object) -> None:
        _C.set_anomaly_enabled(self._before)
