"""Watch a network learn in the browser: `python -m tinygrad_like playground`."""

from tinygrad_like._common._extras import needs

with needs("playground"):
    from tinygrad_like.playground.server import PortError, serve

__all__ = ["PortError", "serve"]
