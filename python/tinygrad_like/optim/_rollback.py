"""Changes that apply whole or not at all."""

from collections.abc import Callable, Iterable
from typing import Any


def all_or_nothing(
    records: Iterable[dict[str, Any]], change: Callable[..., None], *arguments: Any
) -> None:
    """Call `change`. If it raises, Ctrl-C included, `records` get their entries back."""
    copies = [(record, record.copy()) for record in records]
    try:
        change(*arguments)
    except BaseException:
        for record, entries in copies:
            record.clear()
            record.update(entries)
        raise
