"""Threads, CPU quotas, fork and Ctrl-C."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_like as tg
from engine.processes import run_python
from ops.harness import threads
from tinygrad_like import _C

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_the_thread_count_can_be_set():
    with threads(3):
        assert tg.get_num_threads() == 3
        for wrong in (0, -1):
            with pytest.raises(ValueError):
                tg.set_num_threads(wrong)
        assert tg.get_num_threads() == 3


@on_linux
def test_pinned_to_one_cpu_means_one_thread():
    code = """
        import os
        os.environ.pop("OMP_NUM_THREADS", None)
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        import tinygrad_like as tg
        print(tg.get_num_threads())
    """
    assert run_python(code) == "1"


V1 = "5:memory:/job\n4:cpu,cpuacct:/job\n"


def fake_root(folder, membership, files):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder)


def v1_files(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/\n", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 0),
        ("0::/a/b\n", {"a/b/cpu.max": "200000 50000\n"}, 4),
        ("0::/a/b\n", {"a/b/cpu.max": "800000 100000\n", "a/cpu.max": "400000 100000\n"}, 4),
        ("0::/only/on/the/host\n", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/\n", {"cpu.max": "nonsense"}, 0),
        ("0::/\n", {"cpu.max": "400000 0\n"}, 0),
        (V1, v1_files("cpu/job", 400_000) | v1_files("cpu,cpuacct/job", 400_000), 4),
        (V1, v1_files("cpu", 400_000) | v1_files("cpu,cpuacct", 400_000), 4),
        (V1, v1_files("cpu", -1) | v1_files("cpu,cpuacct", -1), 0),
        ("", {}, 0),
    ],
)
def test_the_default_thread_count_respects_the_cgroup_quota(tmp_path, membership, files, quota):
    root = fake_root(tmp_path, membership, files)
    assert _C.cpu_quota(root) == quota
    assert _C.default_num_threads(96, root) == (quota or 96)
    assert _C.default_num_threads(2, root) == 2


def test_a_quota_below_one_cpu_still_gives_a_thread(tmp_path):
    root = fake_root(tmp_path, "0::/\n", {"cpu.max": "20000 100000"})
    assert _C.default_num_threads(96, root) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_computes_after_a_parallel_op_in_the_parent():
    code = """
        import os, signal
        import tinygrad_like as tg
        tg.set_num_threads(3)
        x = tg.ones(600, 600)
        def work():
            return ((x @ x) + x).mean().item()
        assert work() == 601
        if os.fork() == 0:
            signal.alarm(60)
            first = work()
            tg.set_num_threads(3)
            os._exit(0 if first == work() == 601 else 1)
        print(os.wait()[1], work())
    """
    assert run_python(code) == "0 601.0"


def test_ctrl_c_stops_a_training_loop_and_leaves_the_engine_usable():
    code = """
        import os, signal, threading
        import tinygrad_like as tg
        signal.signal(signal.SIGINT, signal.default_int_handler)
        w, x = tg.ones(256, 256, requires_grad=True), tg.ones(256, 256)
        for attempt in range(20):
            try:
                threading.Timer(0.003, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    (x @ w).mean().backward()
                    w.data -= w.grad
                    w.grad = None
            except KeyboardInterrupt:
                assert tg.is_grad_enabled() and w.min() == w.max()
        print("stopped")
    """
    assert run_python(code) == "stopped"


@pytest.mark.parametrize("work", ["forward", "backward", "elementwise"])
def test_long_kernels_release_the_gil(work):
    x = tg.ones(1000, 1000, requires_grad=True)
    loss = (x @ x).sum()
    kernel = {
        "forward": lambda: x @ x,
        "backward": lambda: loss.backward(retain_graph=True),
        "elementwise": x.exp,
    }[work]
    ticks, done = [], threading.Event()

    def tick():
        while not done.is_set():
            ticks.append(None)
            time.sleep(1e-4)

    # With no forced switches, the other thread runs only when this one lets go of the GIL.
    interval, other = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(1000)
    other.start()
    try:
        before = len(ticks)
        for _ in range(200):
            if len(ticks) == before:
                kernel()
        assert len(ticks) > before
    finally:
        done.set()
        other.join()
        sys.setswitchinterval(interval)


def test_python_threads_compute_side_by_side():
    shared = tg.ones(200, 200, requires_grad=True)

    def train(scale):
        own = tg.ones(200, 200, requires_grad=True)
        for _ in range(25):
            ((own * scale) @ shared).sum().backward()
        return own.grad.unique().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(train, [1, 2, 3, 4])) == [[5000 * n] for n in (1, 2, 3, 4)]
    assert shared.grad.unique().tolist() == [50_000]


def test_products_flush_subnormals_and_leave_no_thread_doing_so():
    with threads(3):
        assert not (tg.full((300, 300), 1e-30) @ tg.full((300, 300), 1e-14)).any()
        assert (tg.full((200_000,), 1e-30) * 1e-10).all()
    smallest_normal = sys.float_info.min
    assert smallest_normal / 4 > 0 and smallest_normal / 4 * 4 == smallest_normal


def test_the_interpreter_exits_cleanly_with_graphs_and_threads_alive():
    code = """
        import threading
        import numpy as np
        import tinygrad_like as tg
        x = tg.from_numpy(np.ones((300, 300))).requires_grad_()
        x.register_hook(lambda g: g)
        y = (x @ x).sum()
        def spin():
            while True:
                x @ x
        threading.Thread(target=spin, daemon=True).start()
        y.backward(create_graph=True)
        print("done")
    """
    assert run_python(code) == "done"


def test_threads_lose_no_addition_to_one_large_gradient():
    shared = tg.zeros(300_000, requires_grad=True)  # large enough for kernels to release the GIL
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (shared * 2).sum().backward(), range(400)))
    assert shared.grad.unique().tolist() == [800]


def test_threads_lose_no_write_to_parts_of_one_convolution_result():
    images, weight = tg.ones(8, 1, 32, 32), tg.ones(16, 1, 1, 1)
    start = threading.Barrier(2)

    def double(result, part):
        start.wait()
        result[part].mul_(2)

    with ThreadPoolExecutor(2) as pool:
        for _ in range(500):
            result = tg.nn.functional.conv2d(images, weight)
            list(pool.map(double, [result, result], [slice(0, 4), slice(4, 8)]))
            assert result.min().item() == 2


def test_the_program_exits_cleanly_wherever_its_daemon_threads_are():
    code = """
        import itertools, os, threading, time
        import tinygrad_like as tg
        from tinygrad_like.utils.checkpoint import checkpoint

        x, large = tg.ones(3, requires_grad=True), tg.ones(600, 600, requires_grad=True)
        arrived = threading.Semaphore(0)

        def linger(*_):
            arrived.release()
            while True:
                time.sleep(0.001)

        def repeat(work):
            work()
            arrived.release()
            while True:
                work()

        class Layer(tg.nn.Module):
            forward = linger

        class Function(tg.autograd.Function):
            forward = staticmethod(lambda context, x: x * 2)
            backward = staticmethod(linger)

        class Optimizer(tg.optim.SGD):
            formula = staticmethod(linger)

        class Lingering:
            __array__ = __del__ = linger

        def in_hook():
            y = x * 2
            y.register_hook(linger)
            y.sum().backward()

        def in_formula():
            weight = tg.ones(1, requires_grad=True)
            weight.grad = tg.ones(1)
            Optimizer([weight], lr=1).step()

        def in_destructor():
            y = x * 2
            y.register_hook(lambda g, kept=Lingering(): g)
            y = y.sum()
            y.backward()
            del y

        def in_recomputation(calls=itertools.count()):
            block = lambda y: linger() if next(calls) else y.exp()
            checkpoint(block, x, use_reentrant=False).sum().backward()

        places = [
            lambda: Layer()(x),
            lambda: tg.jit(Layer())(x),
            lambda: tg.jit(lambda: linger(x * 2))(),
            lambda: tg.func.vmap(linger)(x),
            lambda: Function.apply(x).sum().backward(),
            lambda: tg.tensor(Lingering()),
            in_hook,
            in_formula,
            in_destructor,
            in_recomputation,
            lambda: repeat(lambda: (large @ large).softmax(0).sum().backward()),
            lambda: repeat(tg.jit(lambda: large.detach().erf().sigmoid().tanh().sum())),
        ]
        for place in places:
            threading.Thread(target=place, daemon=True).start()
            assert arrived.acquire(timeout=60), places.index(place)

        class SlowToGo:  # Lets every thread ask for the lock once Python has begun to shut down.
            def __del__(self, sleep=time.sleep, write=os.write):
                sleep(0.2)
                write(1, b"done")

        import sys
        sys.modules["last"] = SlowToGo()
    """
    assert run_python(code) == "done"


def test_a_finalizer_does_not_wait_for_a_daemon_threads_plan():
    code = """
        import os, sys, threading
        import tinygrad_like as tg

        x, queued = tg.ones(1000, 1000), threading.Event()
        sys.setswitchinterval(1000)  # The main thread goes on only while a plan is running.

        class Reader:
            def __del__(self, read=x.sum, write=os.write):
                try:
                    read()
                except RuntimeError as error:
                    write(1, str(error).encode())

        sys.modules["last"] = Reader()
        step = tg.jit(lambda: (x.add_(x @ x), queued.set()))
        threading.Thread(target=lambda: list(iter(step, None)), daemon=True).start()
        queued.wait()
    """
    assert "a daemon thread was still computing" in run_python(code)
