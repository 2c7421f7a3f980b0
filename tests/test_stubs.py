"""The stub of the native module is in step with it; `make stubs` mends it."""

import ast
from pathlib import Path

import pytest

from tinygrad_like import _C

STUB = ast.parse(Path(_C.__file__).with_name("_C.pyi").read_text())
TENSOR = next(node for node in STUB.body if getattr(node, "name", "") == "Tensor")


@pytest.mark.parametrize(("owner", "stub"), [(_C, STUB), (_C.Tensor, TENSOR)], ids=["_C", "Tensor"])
def test_every_native_function_is_in_the_stub_with_its_docstring(owner, stub):
    native = {name: f.__doc__ for name, f in vars(owner).items() if hasattr(f, "_declared")}
    stubbed = {f.name: ast.get_docstring(f) for f in stub.body if isinstance(f, ast.FunctionDef)}
    assert all(native.values())
    assert {name: stubbed.get(name) for name in native} == native
