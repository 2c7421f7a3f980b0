"""The kernels of each instruction set that this processor can run."""

import sys
from pathlib import Path

import pytest

from engine.processes import run, run_python
from tinygrad_like import _C

HERE = Path(__file__).parent
PRINT_ISA = "from tinygrad_like import _C; print(_C.cpu_isa())"


@pytest.mark.parametrize("isa", _C.cpu_isas())
def test_the_variable_picks_the_instruction_set(isa):
    assert run_python(PRINT_ISA, TG_CPU_ISA=isa) == isa


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(AssertionError, match=r"TG_CPU_ISA.*avx1024"):
        run_python(PRINT_ISA, TG_CPU_ISA="avx1024")


@pytest.mark.parametrize("isa", [isa for isa in _C.cpu_isas() if isa != _C.cpu_isa()])
def test_kernels_of_the_other_instruction_sets(isa):
    names = ("kernels", "accuracy", "layout_paths", "order", "long_lines", "extremes")
    files = [HERE / f"test_op_{name}.py" for name in names]
    # How work is split among threads, and the scalar loops, are the same in every build.
    chosen = "not threads and not other_dtypes and not expanded"
    options = ["-q", "--maxfail=5", "--tb=short", "-p", "no:cacheprovider", "-k", chosen]
    report = run([sys.executable, "-m", "pytest", *options, *files], timeout=1200, TG_CPU_ISA=isa)
    assert " passed" in report
