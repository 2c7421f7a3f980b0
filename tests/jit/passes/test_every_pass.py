"""No pass relies on another, and none goes without tests."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jit.comparing import only_passes
from jit.programs import random_program
from tinygrad_like import _C


@given(rng=st.randoms(use_true_random=True), passes=st.sets(st.sampled_from(_C.jit_passes())))
def test_any_choice_of_passes_equals_eager(rng, passes):
    with only_passes(passes):
        random_program(rng, "large").check()


@pytest.mark.parametrize("name", _C.jit_passes())
def test_each_pass_has_a_test_file(name):
    assert Path(__file__).with_name(f"test_{name}.py").exists()


def test_an_unknown_pass_is_refused():
    with pytest.raises(ValueError, match="no_such_pass"):
        _C.set_jit_passes(["no_such_pass"])
