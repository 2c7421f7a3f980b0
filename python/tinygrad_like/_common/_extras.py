"""The message for an optional dependency that is not installed."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wraps imports, so that one that fails names the extra that supplies it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}, which is not installed; in the tinygrad_like checkout, run "
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from error
