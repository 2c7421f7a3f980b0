"""Python threads, worker threads, fork and Ctrl-C."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_like as tg
from engine.processes import run_python
from jit.comparing import Trainer, assert_like_eager


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def in_threads(function, arguments):
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(function, arguments))


def elsewhere(function):
    return in_threads(lambda _: function(), [None])[0]


@pytest.mark.parametrize("shared", [False, True], ids=["a function each", "one function"])
def test_threads_train_separate_models(shared, width):
    def scenario(jit):
        trainers = [Trainer(width + k % 2, momentum=0.5) for k in range(4)]
        common = jit(Trainer.step)

        def train(work):
            trainer, batch = work
            step = common if shared else jit(Trainer.step)
            return [step(trainer, *batch) for _ in range(20)], trainer.state()

        yield in_threads(train, [(trainer, trainer.batch()) for trainer in trainers])

    assert_like_eager(scenario)


def test_threads_share_read_only_weights(width):
    def scenario(jit):
        trainer = Trainer(width)
        model = jit(trainer.model)
        predict = tg.no_grad(lambda batches: [model(x) for x in batches])
        yield in_threads(predict, [[trainer.batch()[0] for _ in range(30)] for _ in range(4)])

    assert_like_eager(scenario)


def test_threads_add_into_one_gradient(width):
    def scenario(jit):
        shared = tg.ones(width, width, requires_grad=True)
        step = jit(lambda x: (x @ shared).sum().backward())
        in_threads(lambda x: [step(x) for _ in range(25)], [tg.ones(4, width)] * 4)
        yield shared.grad

    assert_like_eager(scenario, tolerance=0)


@pytest.mark.parametrize("other_is_jitted", [False, True])
@pytest.mark.parametrize(
    "use",
    [
        lambda x, pending: pending.tolist()[0],
        lambda x, pending: pending.sum(0) * 2,
        lambda x, pending: pending[1:].mul_(3),
        lambda x, pending: x.add_(1),
        lambda x, pending: x * 2,
    ],
    ids=["reads", "computes", "writes", "writes an input", "reads a written input"],
)
def test_a_pending_tensor_handed_to_another_thread(use, other_is_jitted, width):
    def scenario(jit):
        other = jit(use) if other_is_jitted else use

        @jit
        def function(x):
            pending = x.mul_(0.5).sin() + 1
            theirs = elsewhere(lambda: other(x, pending))
            return theirs, pending * x

        for _ in range(3):
            yield function(tg.randn(width, width))

    assert_like_eager(scenario)


def test_a_write_to_what_two_other_queues_read(width):
    def scenario(jit):
        shared, queued, written = tg.randn(width, width), *map(threading.Barrier, (3, 3))

        @jit
        def read():
            before = shared * 2
            queued.wait(60)
            written.wait(60)
            return before, shared * 2

        def write():
            queued.wait(60)
            shared.add_(1)
            written.wait(60)

        for _ in range(3):
            yield in_threads(lambda work: work(), [read, read, write])

    assert_like_eager(scenario)


def test_a_pending_tensor_dropped_by_another_thread(width):
    def scenario(jit):
        @jit
        def function(x):
            box = [x.sin()]
            y = box[0] + 1
            elsewhere(box.clear)
            return y

        for _ in range(3):
            yield function(tg.randn(width, width))

    assert_like_eager(scenario)


def test_clearing_while_other_threads_run_the_plan():
    function, x = tg.jit(lambda x: (x @ x + 1).mean()), tg.ones(200, 200)

    def work(clears):
        results = set()
        for _ in range(100):
            results.add(function(x).item())
            if clears:
                function.plan()
                function.clear()
        return results

    assert in_threads(work, [False, False, True]) == [{201}] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_inside_a_call_while_another_thread_has_a_queue():
    code = """
        import os, signal, threading
        import tinygrad_like as tg
        tg.set_num_threads(3)
        x, shared = tg.ones(400, 400), tg.ones(400)
        work = tg.jit(lambda: ((x @ x) + x).mean())
        assert work() == work() == 401
        queued, done = threading.Event(), threading.Event()
        def hold():
            shared.add_(1)
            queued.set()
            done.wait()
        threading.Thread(target=tg.jit(hold)).start()
        queued.wait()
        pending, child = tg.jit(lambda: (work() + 1, os.fork()))()
        if child == 0:
            signal.alarm(60)
            os._exit(0 if (pending, work(), shared.mean()) == (402, 401, 2) else 1)
        done.set()
        print(os.wait()[1], pending.item(), shared.mean().item())
    """
    assert run_python(code) == "0 402.0 2.0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_while_another_thread_runs_its_queue():
    code = """
        import os, signal, threading, time
        import tinygrad_like as tg
        weight = tg.ones(1024, 1024)
        step = tg.jit(lambda: weight.copy_(weight @ weight / 1024))
        def spin():
            while True:
                step()
        threading.Thread(target=spin, daemon=True).start()
        time.sleep(0.1)
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(0 if weight.mean() == 1 else 1)
        print(os.wait()[1])
    """
    assert run_python(code) == "0"


def test_ctrl_c_never_splits_an_optimizer_step():
    code = """
        import signal
        import tinygrad_like as tg
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        weights = [tg.ones(200, 200, requires_grad=True) for _ in range(3)]
        optimizer = tg.optim.SGD(weights, lr=1)
        @tg.jit
        def step():
            optimizer.zero_grad()
            sum(w.sum() for w in weights).backward()
            optimizer.step()
        for attempt in range(40):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.002 + 0.00013 * attempt)
                while True:
                    step()
            except KeyboardInterrupt:
                assert len(tg.stack(weights).unique()) == 1
        print(step.hits > 0)
    """
    assert run_python(code) == "True"


def test_the_interpreter_exits_cleanly_while_threads_are_in_jitted_calls():
    code = """
        import threading, time
        import tinygrad_like as tg
        x = tg.ones(300, 300)
        def spin():
            function = tg.jit(lambda: (x @ x).tanh())
            while True:
                function()
        threading.Thread(target=spin, daemon=True).start()
        threading.Thread(target=tg.jit(lambda: (x + 1, time.sleep(60))), daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    assert run_python(code) == "done"
