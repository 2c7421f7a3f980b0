"""Hits, misses, their reasons, and the memory that plans take."""

import gc
import sys
import weakref

import pytest

import tinygrad_like as tg
from engine.processes import run_python
from jit.comparing import Trainer
from tinygrad_like import _C


def counts(function):
    return function.hits, function.misses


def test_the_first_call_misses_and_the_next_ones_hit():
    function = tg.jit(lambda x: (x @ x).tanh())
    assert counts(function) == (0, 0) and function.last_miss is None
    for _ in range(4):
        function(tg.randn(5, 5))
    assert counts(function) == (3, 1) and function.last_miss
    function.clear()
    before = function.misses
    function(tg.randn(5, 5))
    assert function.misses == before + 1


def test_numbers_seeds_and_addresses_are_not_in_the_key(width):
    function = tg.jit(lambda x, number: (x * number + tg.randn_like(x)).clamp(max=number))
    inputs = [tg.randn(width, width) for _ in range(10)]
    for call, x in enumerate(inputs):
        tg.manual_seed(call)
        function(x, call + 0.25)
    assert counts(function) == (9, 1)


def test_a_changing_offset_costs_at_most_one_more_miss(width):
    data, total = tg.randn(100, width), tg.zeros(100, width)
    function = tg.jit(lambda i: total[i].add_(data[i : i + 4].tanh().sum(0)))
    for i in range(90):
        function(i)
    assert function.misses <= 2


def test_a_training_step_settles(width):
    trainer = Trainer(width, tg.optim.Adam, dropout=0.1)
    step = tg.jit(trainer.step)
    for _ in range(20):
        step(*trainer.batch())
    assert counts(step) == (18, 2), "the first step makes Adam's state, so it has its own plan"


def test_a_value_read_splits_the_call_into_two_plans():
    function = tg.jit(lambda x: x.exp() * x.sin().sum().item())
    for _ in range(3):
        function(tg.randn(4))
    assert counts(function) == (4, 2)


def test_several_shapes_stay_cached():
    function = tg.jit(lambda x: x + 1)
    for _ in range(3):
        for size in (2, 3, 4, 5):
            function(tg.ones(size))
    assert counts(function) == (8, 4)


@pytest.mark.parametrize(
    ("second", "words"),
    [(tg.ones(7, 5), ["7", "13"]), (tg.ones(13, 5, dtype=tg.float64), ["float64"])],
    ids=["shape", "dtype"],
)
def test_the_last_miss_says_what_changed(second, words):
    function = tg.jit(lambda x: x.tanh())
    function(tg.ones(13, 5))
    function(second)
    assert all(word in function.last_miss for word in words), function.last_miss


def test_the_plan_is_that_of_the_latest_call():
    function = tg.jit(lambda x: x @ x.T)
    for rows, other in [(13, 17), (17, 13), (13, 17)]:
        function(tg.ones(rows, 5))
        plan = function.plan()
        assert "matmul" in plan and str(rows) in plan and str(other) not in plan


def test_a_function_that_kept_missing_hits_again_once_its_shapes_settle():
    function = tg.jit(lambda x: x * 2)
    for size in range(1, 500):
        assert function(tg.ones(size)).sum() == 2 * size
    assert counts(function) == (0, 499)
    for _ in range(2000):
        function(tg.ones(1000))
    assert function.hits > 1000


def test_one_call_that_keeps_missing_stops_planning():
    function = tg.jit(lambda: [(tg.ones(size) * 2).sum().item() for size in range(1, 500)])
    assert function() == [2 * size for size in range(1, 500)]
    assert function.misses < 64


def test_a_plan_keeps_no_tensor_alive():
    function = tg.jit(lambda x: (x @ x).tanh().sum())
    function(tg.ones(300, 300))  # The arena may stay.
    gc.collect()
    before = _C.memory_stats()["live"]
    x = tg.ones(300, 300)
    references = weakref.ref(x), weakref.ref(function(x))
    del x
    assert [reference() for reference in references] == [None, None]
    assert _C.memory_stats()["live"] == before


MEASURED = """
    import re
    import tinygrad_like as tg
    def peak():
        return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@on_linux
@pytest.mark.parametrize("repeats", [1, 12], ids=["never repeated", "each repeated"])
def test_ever_changing_shapes_take_bounded_memory(repeats):
    code = f"""{MEASURED}
    x = tg.ones(100, 100, requires_grad=True)
    @tg.jit
    def function(rows, columns):
        y = x[:rows, :columns]
        for _ in range(10):
            y = y.softmax(-1) + 1
        y.sum().backward()
    def run(all_rows):
        for rows in all_rows:
            for columns in range(1, 41):
                for _ in range({repeats}):
                    function(rows, columns)
    run(range(50, 40, -1))
    before = peak()
    run(range(40, 0, -1))
    print(peak() - before)
    """
    assert float(run_python(code)) < 4


@on_linux
@pytest.mark.parametrize(
    "step",
    [
        "y = y.flip(0).cumsum(0) * 1e-6",
        "y = y + tg.tensor(array)",
        "y = y + tg.from_numpy(array)",
        "y = y * 0.9 + tg.randn_like(y)",
        "y = y.softmax(-1); total += y.T @ y",
        "y = y.softmax(-1); total += y.sum(1).cumsum(0)[:100] + y.cumsum(0)[0]",
    ],
    ids=["temporaries", "copied inputs", "shared inputs", "noise", "products", "statistics"],
)
def test_a_long_call_does_not_hold_all_that_it_touched(step):
    code = f"""{MEASURED}
    @tg.jit
    def function(y):
        array, total = y.clone().numpy(), tg.zeros(100, 100)
        for _ in range(400):
            {step}
        return y, total
    before = peak()
    function(tg.ones(10_000, 100))
    print(peak() - before)
    """
    assert float(run_python(code)) < 400, "of 1,600 MB"


@on_linux
@pytest.mark.parametrize(
    "result",
    [
        "sum([(x * i).softmax(0)[-1] * 2 for i in range(150)])",
        "[(b / t).softmax(-1).amax() for b in [x.exp()] for t in range(1, 150)]",
        "[total.add_(x[i : i + 4] @ x) for total in [tg.zeros(4, 1000)] for i in range(150)]",
    ],
    ids=["sunk readers", "hoisted writers", "a stacked weight"],
)
def test_moving_work_does_not_keep_a_whole_loop_alive(result):
    code = f"""{MEASURED}
    function = tg.jit(lambda x: {result})
    x = tg.ones(1000, 1000)
    before = peak()
    function(x)
    print(peak() - before)
    """
    assert float(run_python(code)) < 100, "of 600 MB"


def test_a_result_too_large_for_memory_raises_and_the_next_call_works():
    function = tg.jit(lambda size: tg.ones(1).expand(size) + 1)
    with pytest.raises(MemoryError):
        function(2**45)
    assert function(2).tolist() == [2, 2]
