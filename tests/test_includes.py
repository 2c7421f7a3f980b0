"""The C++ layers include one another in one direction only."""

import graphlib
import re
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[1] / "csrc"
MAY_INCLUDE = {
    "core": set(),
    "cpu": {"core"},
    "cuda": {"core"},
    "jit": {"core"},
    "autograd": {"core", "jit"},
    "ops": {"core", "jit", "autograd"},
    "bindings": {"core", "cpu", "cuda", "jit", "autograd", "ops"},
}
INCLUDES = {
    path.relative_to(SOURCES).as_posix(): re.findall(
        r'^\s*#\s*include\s*([<"][^>"]+)', path.read_text(), re.MULTILINE
    )
    for path in SOURCES.rglob("*")
    if path.suffix in (".h", ".cpp", ".cu", ".cuh")
}
GENERATED = {"cuda_kernel_files.h"}


def our_headers(file):
    """The GPU's kernels are compiled at run time, and name one another without a folder."""
    folder = "cuda/kernels/" if file.startswith("cuda/kernels/") else ""
    names = [name[1:] for name in INCLUDES[file] if name[0] == '"' or name[1:] in INCLUDES]
    return [folder + name for name in names if name not in GENERATED]


OURS = {file: our_headers(file) for file in INCLUDES}


def layer(file):
    return file.partition("/")[0]


def test_every_folder_has_its_place():
    assert set(map(layer, INCLUDES)) == set(MAY_INCLUDE)


def test_headers_are_named_by_their_whole_path():
    assert [(f, name) for f, names in OURS.items() for name in names if name not in INCLUDES] == []


def test_includes_point_one_way():
    assert [
        (file, name)
        for file, names in OURS.items()
        for name in names
        if layer(name) not in {layer(file), *MAY_INCLUDE[layer(file)]}
    ] == []


def test_no_header_comes_back_to_itself():
    assert set(graphlib.TopologicalSorter(OURS).static_order()) >= set(INCLUDES)


@pytest.mark.parametrize(
    ("headers", "folder"),
    [(r"Python\.h|structmember\.h|pybind11/|numpy/", "bindings/"), ("xsimd/", "cpu/kernels/")],
)
def test_a_library_is_seen_by_one_folder(headers, folder):
    users = [f for f, names in INCLUDES.items() if any(re.match(f"<({headers})", n) for n in names)]
    assert users and [file for file in users if not file.startswith(folder)] == []
