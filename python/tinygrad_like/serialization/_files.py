"""Writing a file so that no failure leaves it half written."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterable
from typing import IO

_BUFFER_BYTES = 256 << 10  # Small tensors share a system call.


def write_all(file: IO[bytes], pieces: Iterable[bytes]) -> None:
    """Write every piece whole; an unbuffered file may take only a part in one call."""
    for piece in filter(None, pieces):
        written = file.write(piece)
        while written is not None and written < len(piece):
            written += file.write(memoryview(piece)[written:])
    if hasattr(file, "flush"):
        file.flush()


def replace_file(path: str | os.PathLike[str], pieces: Iterable[bytes]) -> None:
    """Write the pieces beside `path`, force them to the disk, then rename the file to `path`."""
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if mode is not None and not stat.S_ISREG(mode):
        # A rename would destroy a pipe or a device.
        with open(path, "wb") as file:
            return write_all(file, pieces)

    target = os.path.realpath(path)  # so that a symbolic link stays one
    folder, name = os.path.split(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(errno.ENOENT, "save: make this folder first", folder)
    if mode is not None and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "save: the file is read-only", target)

    temporary = os.path.join(folder, f".{name[:48]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb", _BUFFER_BYTES) as file:
            if mode is not None:
                os.chmod(temporary, stat.S_IMODE(mode))
            write_all(file, pieces)
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        raise
    _sync_folder(folder)


def _sync_folder(folder: str) -> None:
    """Make a rename in `folder` survive a power cut, where the file system offers that."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):
            raise
