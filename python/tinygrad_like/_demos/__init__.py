"""The demos behind `python -m tinygrad_like`."""
