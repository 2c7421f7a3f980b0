"""Random programs give the same results under the jit as eagerly, call after call."""

import pytest
from hypothesis import given, note
from hypothesis import strategies as st

import tinygrad_like as tg
from jit.comparing import assert_same
from jit.programs import random_program
from jit.statements import FAMILIES
from ops.harness import threads

EVERYTHING = tuple(FAMILIES)
# A narrow mix meets the conditions of a pass far more often than the full one does.
MIXES = {
    "small": ("small", EVERYTHING),
    "small writes": ("small", ("writes", "writes", "views", "maps", "reads")),
    "large": ("large", EVERYTHING),
    "fusion": ("large", ("maps", "maps", "kinks", "dtypes", "views", "random")),
    "writes": ("large", ("writes", "writes", "views", "maps", "products")),
    "rows": ("large", ("reductions", "products", "maps", "views")),
    "epilogues": ("large", ("products", "products", "maps", "kinks", "writes")),
    "revisits": ("large", ("revisits", "revisits", "maps", "writes")),
    "loops": ("large", ("loops", "loops", "products", "writes", "gradients")),
    "images": ("images", ("images", "images", "images", "maps", "reductions", "views", "writes")),
}


@pytest.mark.parametrize("mix", MIXES)
@given(rng=st.randoms(use_true_random=True))
def test_a_random_program_equals_eager(mix, rng):
    random_program(rng, *MIXES[mix]).check()


@given(rng=st.randoms(use_true_random=True), mix=st.sampled_from(["large", "rows", "images"]))
def test_same_bits_for_any_number_of_threads(rng, mix):
    program = random_program(rng, *MIXES[mix])

    def outcome(count):
        with threads(count):
            return [item for snapshot in program.observe(tg.jit) for item in snapshot]

    note(str(program))
    assert_same(outcome(5), outcome(1), tolerance=0)
