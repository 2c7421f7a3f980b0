"""What an export raises, and where in the user's code the cause lies."""

import inspect
import linecache
import sys
from types import CodeType

_PACKAGE = __name__.partition(".")[0]


class OnnxExporterError(RuntimeError):
    """The model cannot be written as a file that computes what it does."""


class UnwritableError(Exception):
    """Says what cannot be written. Whoever catches it knows the user's line."""


def refusal(cause: str, line: str = "") -> OnnxExporterError:
    return OnnxExporterError(f"onnx.export: {cause}" + (f"\n  {line}" if line else ""))


def current_site() -> tuple[str, tuple[CodeType, int] | None]:
    """The user's line that is running, after the function of this package that it is inside.

    Also its code and the place in that, which tell the calls on one line apart.
    """
    frame = inspect.currentframe()
    inside = ""
    while frame:
        package, _, module = frame.f_globals.get("__name__", "").partition(".")
        code = frame.f_code
        if package != _PACKAGE:
            file, number = code.co_filename, frame.f_lineno
            line = f"{inside}at {file}:{number}: {linecache.getline(file, number).strip()}"
            return sys.intern(line), (code, frame.f_lasti)
        is_public = not code.co_name.startswith("_") and "<" not in code.co_qualname
        if is_public and not inside and not module.startswith("onnx"):
            inside = f"in {code.co_qualname}, "
        frame = frame.f_back
    return inside, None
