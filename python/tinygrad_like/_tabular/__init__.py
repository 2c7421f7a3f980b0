"""Reading, scaling and searching tables of samples, for `learn`, `explain` and `plot`."""
