"""Work under `ulimit -v` and `ulimit -d`, and the memory that stays after tensors are freed."""

import textwrap

import pytest

from engine.processes import run_python

PRELUDE = r"""
import re, resource, threading
import numpy as np
import tinygrad_like as tg

MB = 2**20

def size(field):
    return int(re.search(field + r":\s*(\d+)", open("/proc/self/status").read())[1]) * 1024

def leave_room(megabytes, kind="AS"):
    used = size("VmSize" if kind == "AS" else "VmData")
    limit = resource.RLIM_INFINITY if megabytes is None else used + int(megabytes * MB)
    resource.setrlimit(getattr(resource, "RLIMIT_" + kind), (limit, resource.RLIM_INFINITY))
"""


def run(code, threads=1):
    return run_python(PRELUDE + textwrap.dedent(code), OMP_NUM_THREADS=str(threads))


@pytest.mark.parametrize("kind", ["AS", "DATA"])
def test_freed_tensors_leave_their_room_to_numpy_python_and_other_sizes(kind):
    code = f"""
        leave_room(212, "{kind}")
        for each in (20_000, 100_000, 5 * MB, 160 * MB):
            for make in (np.empty, bytes, tg.empty):
                tensors = [tg.zeros(each, dtype=tg.uint8) for _ in range(160 * MB // each)]
                del tensors
                make(160 * MB // {{np.empty: 8, bytes: 1, tg.empty: 4}}[make])
        try:
            tg.ones(300 * MB, dtype=tg.uint8)
        except MemoryError as error:
            print(error)
    """
    assert f"RLIMIT_{kind}" in run(code)


def test_the_arenas_of_jitted_calls_leave_their_room_too():
    code = """
        leave_room(200)
        function = tg.jit(lambda size: tg.ones(size).cumsum(0)[-1].item())
        for size_in_mb in (10, 13, 16):
            function(size_in_mb * MB)
        print(len(bytes(170 * MB)) // MB)
    """
    assert run(code) == "170"


def test_many_small_tensors_go_back_to_the_system():
    code = """
        before = size("VmRSS")
        tensors = [tg.ones(5000) for _ in range(70_000)]
        survivors = tensors[::100]
        del tensors
        cached = size("VmRSS") - before
        tg._C.empty_cache()
        assert all(tensor.sum() == 5000 for tensor in survivors)
        print(cached // MB, (size("VmRSS") - before) // MB)
    """
    cached, emptied = map(int, run(code).split())
    assert cached < 1024 and emptied < 120


@pytest.mark.parametrize("threads", [1, 4])
def test_a_threads_first_product_works_or_raises_with_any_room(threads):
    code = """
        a = tg.from_numpy(np.ones((300, 300), np.float32))

        def multiply(room):
            leave_room(room, "DATA")
            try:
                outcomes.add((a @ a).min().item())
            except MemoryError:
                outcomes.add("raised")
            leave_room(None, "DATA")
            retries.append((a @ a).min().item())

        outcomes, retries = set(), []
        for room in (0.1, 0.4, 0.6, 1, 4, 12, 20, 40, 400):
            tg._C.empty_cache()
            thread = threading.Thread(target=multiply, args=(room,))
            thread.start()
            thread.join()
        print(outcomes == {300, "raised"}, retries == [300] * 9)
    """
    assert run(code, threads) == "True True"


def test_workers_that_have_no_room_are_done_without_until_there_is_some():
    code = """
        import os, time
        a = tg.from_numpy(np.ones((300, 300), np.float32))
        count = lambda: len(os.listdir("/proc/self/task"))
        alone = count()
        leave_room(30)
        print((a @ a).min().item(), count() - alone)
        leave_room(None)
        while count() == alone:
            time.sleep(0.05)
            a @ a
        print(count() - alone)
    """
    assert run(code, threads=8).split() == ["300.0", "0", "7"]
