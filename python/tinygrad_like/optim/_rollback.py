"""Changes that apply whole or not at all."""

from collections.abc import Callable, Iterable
from typing import Any

from tinygrad_like._C import Tensor


def all_or_nothing(
    records: Iterable[dict[str, Any]], change: Callable[..., None], *arguments: Any
) -> None:
    """Call `change`. If it raises, Ctrl-C included, `records` get their entries back.

    A tensor that is a record's "lr" gets its value back too.
    """
    copies = [(record, record.copy()) for record in records]
    rates = [
        (lr.detach(), lr.detach().clone())
        for _, entries in copies
        if isinstance(lr := entries.get("lr"), Tensor)
    ]
    try:
        change(*arguments)
    except BaseException:
        for record, entries in copies:
            record.clear()
            record.update(entries)
        for lr, value in rates:
            lr.copy_(value)
        raise
