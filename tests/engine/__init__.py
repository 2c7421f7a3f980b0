"""Tests of the engine as a whole: autograd, views, Python protocols, memory and processes."""
