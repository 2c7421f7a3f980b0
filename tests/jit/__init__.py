"""Tests of tg.jit and tg.profile. Eager execution is the oracle."""
