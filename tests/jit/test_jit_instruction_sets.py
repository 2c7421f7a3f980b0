"""Packed weights and epilogues depend on the vector width."""

import sys
from pathlib import Path

import pytest

from engine.processes import run
from tinygrad_like import _C


@pytest.mark.parametrize("isa", [isa for isa in _C.cpu_isas() if isa != _C.cpu_isa()])
def test_the_passes_on_the_other_instruction_sets(isa):
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", Path(__file__).parent / "passes"]
    assert " passed" in run([sys.executable, "-m", "pytest", *options], timeout=600, TG_CPU_ISA=isa)
