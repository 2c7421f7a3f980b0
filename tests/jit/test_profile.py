"""tg.profile, with and without the jit."""

import json
import threading

import pytest

import tinygrad_like as tg
from jit.comparing import eager

with_and_without_jit = pytest.mark.parametrize("wrap", [eager, tg.jit])


def profile_of(function, *arguments):
    with tg.profile() as profile:
        function(*arguments)
    return profile


def total(profile, field, name=""):
    return sum(getattr(event, field) for event in profile.events() if name in event.name)


@with_and_without_jit
@pytest.mark.parametrize("size", [5, 400])
def test_arithmetic_and_traffic_are_counted_once(wrap, size):
    x = tg.ones(size, size)
    assert total(profile_of(wrap(tg.matmul), x, x), "flops") == 2 * size**3
    assert total(profile_of(wrap(tg.add), x, x.clone()), "bytes") == 3 * 4 * size**2


@with_and_without_jit
def test_profiling_changes_no_result(wrap):
    function, x = wrap(lambda x: (x @ x).softmax(-1).sum(0)), tg.randn(400, 400)
    expected = function(x)
    with tg.profile():
        assert tg.equal(function(x), expected)


def test_the_table_has_a_row_for_each_kernel_with_the_slowest_first():
    large, small = tg.ones(500, 500), tg.ones(3, 3)
    profile = profile_of(lambda: (small.sum(), large @ large, small @ small))
    header, first, _, last = map(str.split, str(profile).splitlines())
    assert header == ["kernel", "calls", "time", "(µs)", "share", "GFLOP/s", "GB/s"]
    assert first[:2] == ["matmul", "2"] and last[:2] == ["total", "3"] and last[3] == "100.0%"
    speed = total(profile, "flops", "matmul") / total(profile, "duration", "matmul")
    assert first[4] == f"{speed:.1f}"
    assert len(profile.table(by_shape=True).splitlines()) == 5


@with_and_without_jit
def test_the_chrome_trace_holds_every_event(wrap, tmp_path):
    profile = profile_of(wrap(lambda x: (x @ x).sum()), tg.ones(50, 50))
    profile.export_chrome_trace(tmp_path / "trace.json")
    first, second = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert (first["name"], first["ph"], first["ts"]) == ("matmul", "X", 0)
    assert "50" in first["args"]["shapes"] and 0 < first["dur"] <= second["ts"]


def test_a_profile_inside_a_jitted_call_holds_the_ops_of_its_block():
    @tg.jit
    def function(x):
        y = x.sum(0)
        with tg.profile() as profile:
            z = x @ x
        return profile, y, z

    assert [event.name for event in function(tg.ones(4, 4))[0].events()] == ["matmul"]


def test_other_threads_are_recorded_too():
    x = tg.ones(4, 4)
    with tg.profile() as profile:
        other = threading.Thread(target=x.sum)
        other.start()
        x.sum()
        other.join()
    assert len(profile.events()) == 2


def test_an_exception_ends_the_recording_and_keeps_its_events():
    x = tg.ones(4, 4)
    with pytest.raises(LookupError), tg.profile() as profile:
        x.sum()
        raise LookupError
    x.sum()
    assert len(profile.events()) == 1
    assert profile_of(lambda: None).table().splitlines()[-1].split()[:2] == ["total", "0"]


def test_misuse_raises():
    with tg.profile() as profile:
        with pytest.raises(RuntimeError, match="another profile"), tg.profile():
            pass
        with pytest.raises(RuntimeError, match="has ended"):
            profile.table()
