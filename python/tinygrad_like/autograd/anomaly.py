"""Finding the op that first makes a NaN or an infinity."""

import os
import sys
from types import FrameType
from typing import Self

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


class set_detect_anomaly(_C.ImmediateMode):
    """Turns anomaly detection on or off for this thread: at once, or for a `with` block."""

    _exchange = staticmethod(_C.set_anomaly_enabled)

    def __new__(cls, mode: bool) -> Self:
        self = super().__new__(cls)
        self._arguments = (mode,)
        return self


class detect_anomaly(_C.Mode):
    """In this block, the first op that makes a NaN or an infinity from finite inputs raises.

    That holds for derivatives too, and the error names the line that called the op. Every result
    is read, so it is slow.
    """

    _exchange = staticmethod(_C.set_anomaly_enabled)
    _arguments = (True,)
