"""Saving and loading need little memory, and running out of it harms nothing."""

import functools
import io
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_like as tg
from robustness.capped import assert_survives
from serialization.checkpoint_support import exactly, raw_file, to_bytes
from tinygrad_like import _C, nn


def sample():
    """Values that take each path through the writer and the reader."""
    images = nn.functional.conv2d(tg.ones(1, 2, 3, 3), tg.ones(2, 2, 2, 2))
    line = tg.arange(4.0)
    return {
        "views": [line[1:], line],
        "tensors": [images, tg.arange(6.0).view(2, 3).T, tg.arange(2) > 0, tg.zeros(0, 2)],
        "parameter": nn.Parameter(tg.ones(2, dtype=tg.bfloat16)),
        "array": np.arange(6, dtype=np.int16).reshape(2, 3).T,
    }


def with_failing_tensor_memory(n, call):
    """Whether the call came to its n-th allocation, which must then have raised."""
    _C.fail_allocation(n)
    try:
        call()
    except MemoryError:
        return True
    finally:
        left = _C.fail_allocation(0)
    assert left > 0
    return False


def with_failing_python_memory(n, call):
    """Python gets by without some of its allocations, so only a run of successes is the end."""
    import _testcapi

    for attempt in range(n, n + 30):
        try:
            try:
                _testcapi.set_nomemory(attempt, attempt + 1)
                call()
            finally:
                _testcapi.remove_mem_hooks()
        except MemoryError:
            return True
        except RuntimeError as error:
            assert str(error) == "can't allocate read lock"  # what open() makes of it
            return True
    return False


@pytest.fixture(params=["tensors", "python"])
def inject(request):
    """Runs a check with a way to fail, in a child that has no other thread to get the failure."""
    fails = with_failing_tensor_memory
    if request.param == "python":
        pytest.importorskip("_testcapi")
        fails = with_failing_python_memory
    return lambda check: assert_survives(check, [fails], seconds=120, megabytes=1000)


def test_each_allocation_of_a_save_can_fail(inject, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    path, state, old, new = tmp_path / "model", sample(), to_bytes("old"), to_bytes(sample())

    def check(fails):
        # The folder is synced after the rename, and that allocates only Python's objects.
        whole = [old] if fails is with_failing_tensor_memory else [old, new]
        for n in itertools.count(1):
            path.write_bytes(old)
            if not fails(n, functools.partial(tg.save, state, str(path))):
                break
            assert path.read_bytes() in whole and os.listdir(tmp_path) == ["model"]
        assert n > 2 and path.read_bytes() == new
        assert exactly(state) == exactly(sample())

    inject(check)


@pytest.mark.parametrize("is_path", [True, False], ids=["path", "file object"])
def test_each_allocation_of_a_load_can_fail(inject, is_path, tmp_path):
    path, data, loaded = str(tmp_path / "model"), to_bytes(sample()), [None]
    tg.save(sample(), path)

    def load():
        loaded[0] = tg.load(path if is_path else io.BytesIO(data))

    def check(fails):
        load()  # Python's own compiling of a pattern does not survive a failure.
        last = next(n for n in itertools.count(1) if not fails(n, load))
        assert last > 5 and exactly(loaded[0]) == exactly(sample())

    inject(check)


@pytest.mark.parametrize("change", ["copy", "assign", "half"])
def test_each_allocation_of_changing_a_module_can_fail(change):
    def apply():
        if change == "half":
            return model.half()
        model.load_state_dict(state, assign=change == "assign")

    for n in itertools.count(1):
        tg.manual_seed(0)
        model = nn.Sequential(nn.Conv2d(2, 2, 2), nn.Conv2d(2, 2, 2), nn.Linear(2, 2))
        state = {key: value.double() + 1 for key, value in model.state_dict().items()}
        state["1.weight"] = model[0](tg.ones(2, 2, 3, 3))  # a hidden layout
        state["2.weight"] = model[2].weight.T  # memory that the load overwrites
        before = exactly(model.state_dict())
        if not with_failing_tensor_memory(n, apply):
            break
        assert exactly(model.state_dict()) == before
    assert n > 1 and exactly(model.state_dict()) != before


CAPPED = """
import contextlib, os, re, resource, sys
import numpy as np
import tinygrad_like as tg

path, MB = sys.argv[1], 2**20
os.fsync = lambda descriptor: None

@contextlib.contextmanager
def room(megabytes):
    tg._C.empty_cache()
    used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + int(megabytes * MB), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)

def fits(megabytes, call, *arguments):
    try:
        with room(megabytes):
            call(*arguments)
    except MemoryError:
        return False
    return True
"""


def run_capped(code, path):
    done = subprocess.run([sys.executable, "-c", CAPPED + code, path], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_under_a_cap_any_value_saves_in_16_mb_and_loads_in_its_own_size(tmp_path):
    code = """
tg.set_num_threads(1)  # Workers' stacks would count as well.
dense = tg.arange(16 * MB, dtype=tg.int32).view(4096, 4096)
images = tg.nn.functional.max_pool2d(dense.float().view(4, 16, 512, 512), 1)
expanded = tg.ones(1, dtype=tg.bfloat16).expand(2, 16 * MB)
swapped = dense.numpy().view(">i4")[::-1]
for value in (dense, dense.T, images, expanded, dense.view(tg.uint8) > 9, swapped):
    with room(16), open(os.devnull, "wb") as file:
        tg.save(value, path)
        tg.save(value, file)
    with room(64 + 8):
        tg.load(path)
    with room(64 + 8), open(path, "rb") as file:
        loaded = tg.load(file)
    assert (loaded == value).all()
    del loaded
"""
    run_capped(code, tmp_path / "model")


def test_under_a_cap_of_any_size_a_call_works_or_raises(tmp_path):
    code = """
tg.set_num_threads(8)  # They have yet to start.
state = {"array": np.ones((1000, 1000)).T, "tensor": tg.empty(1000, 2000).T, "text": "a" * 5 * MB}
tg.save("old", path)
for megabytes in range(0, 200, 3):
    if fits(megabytes, tg.save, state, path):
        break
    assert tg.load(path) == "old" and os.listdir(os.path.dirname(path)) == ["model"]
assert megabytes > 0
outcomes = []
for megabytes in range(0, 60, 4):
    with open(path, "rb") as file:
        outcomes += [fits(megabytes, tg.load, path), fits(megabytes, tg.load, file)]
assert not outcomes[0] and outcomes[-1] and tg.load(path)["text"] == state["text"]
"""
    run_capped(code, tmp_path / "model")


def test_under_a_cap_a_huge_header_raises(tmp_path):
    entry = '"%d":{"dtype":"U8","shape":[0],"data_offsets":[0,0]}'
    header = "{" + ",".join(entry % index for index in range(200_000)) + "}"
    (tmp_path / "model").write_bytes(raw_file(header))
    run_capped("assert not any(fits(mb, tg.load, path) for mb in (5, 25, 50))", tmp_path / "model")


def test_under_a_cap_a_state_dict_loads_without_a_second_copy(tmp_path):
    code = """
tg.set_num_threads(1)
model = tg.nn.ParameterList(tg.nn.Parameter(tg.zeros(2000, 2000)) for _ in range(2))
state = {key: tg.ones(2000, 2000, dtype=tg.float16).T for key in model.state_dict()}
with room(2):
    model.load_state_dict(state)
assert all((parameter == 1).all() for parameter in model)
"""
    run_capped(code, tmp_path / "model")
