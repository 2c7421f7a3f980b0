"""The C++ layers include one another in one direction only, and only one knows the system."""

import graphlib
import re
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[1] / "csrc"
MAY_INCLUDE = {  # Besides its own folder and system/.
    "system": set(),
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
        if layer(name) not in {layer(file), "system", *MAY_INCLUDE[layer(file)]}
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


# Of the headers with a suffix, these are the same on every system.
PORTABLE_HEADERS = r"<(pybind11/|xsimd/|(Python|structmember|omp|cuda|nvrtc|cublasLt|cudnn\w*)\.h)"
# Standard headers and Python's declare some of the system's functions, so those are named too.
SYSTEM_CALLS = (
    r"(?<![\w.>])(?<!\w::)((posix|pthread|sched)_\w+|dl(open|sym|addr|error)|mmap|munmap|madvise"
    r"|sysconf|[gs]etrlimit|fork|getpid|sigaction|u?sleep|access|mkstemp|aligned_alloc|alloca)\("
)
EXTENSIONS = r"\b__(?!VA_)\w+|\b(gnu|clang|abi)::|\basm\b|\b_Pragma|#\s*pragma (?!once|omp)\w+"
INTRINSICS = r"\b(_mm\w+|__m(\d|mask)\w+|__(AVX|SSE|FMA|F16C|x86_64|aarch64)\w+)"
# The GPU's kernels have one compiler, on every system.
OUTSIDE_SYSTEM = [file for file in INCLUDES if not file.startswith(("system/", "cuda/kernels/"))]


def test_only_system_includes_its_headers():
    assert [
        (file, name)
        for file in OUTSIDE_SYSTEM
        for name in INCLUDES[file]
        if name[0] == "<" and "." in name and not re.match(PORTABLE_HEADERS, name)
    ] == []


def unportable_words(file):
    code = re.sub(r"""//.*|'\\?.'|"(\\.|[^"\\\n])*\"""", "", (SOURCES / file).read_text())
    if file.startswith("cpu/kernels/"):
        code = re.sub(INTRINSICS, "", code)
    return [found[0] for found in re.finditer(f"{SYSTEM_CALLS}|{EXTENSIONS}|{INTRINSICS}", code)]


def test_only_system_calls_it_or_extends_the_language():
    assert {"mmap(", "pthread_atfork("} <= set(unportable_words("system/linux.cpp"))
    assert {"gnu::", "__builtin_prefetch"} <= set(unportable_words("system/compiler.h"))
    assert [(file, word) for file in OUTSIDE_SYSTEM for word in unportable_words(file)] == []


@pytest.mark.parametrize(
    ("word", "files"),
    [
        (r"\bhidden_layout\b", {"core/tensor.h", "autograd/layout.h"}),
        ("autocast::dtypes", {"bindings/autocast.cpp"}),
    ],
)
def test_a_decision_is_made_in_one_place(word, files):
    assert {file for file in INCLUDES if re.search(word, (SOURCES / file).read_text())} == files
