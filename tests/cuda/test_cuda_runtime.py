"""Devices, memory, errors, precision and the paths that only large inputs take."""

import gc
import os
import threading
import warnings

import numpy as np
import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from on_gpu import IS_REAL, TAKES_ALL, assert_like_cpu, counting, on_gpu
from ops import layouts
from ops.harness import TOLERANCE, assert_close, to_numpy
from ops.record import ALL
from tinygrad_like.backends._precision import settings


@pytest.fixture(autouse=True)
def default_precision():
    yield
    settings.level, settings.convolution_tf32 = "highest", None


def test_the_device_is_described():
    properties = tg.cuda.get_device_properties("cuda:0")
    assert tg.cuda.is_available() and tg.backends.cuda.is_built() and tg.cuda.current_device() == 0
    assert properties.name == tg.cuda.get_device_name() != ""
    assert tg.cuda.get_device_capability() >= (8, 0)
    assert 0 < tg.cuda.mem_get_info()[0] <= properties.total_memory
    assert tg.ones(1).cuda().device == tg.device("cuda", 0)
    with pytest.raises(RuntimeError, match=r"cuda:99.*the last GPU is"):
        tg.ones(1, device="cuda:99")
    with pytest.raises(ValueError, match="expected a CUDA device"):
        tg.cuda.synchronize("cpu")


def test_mixing_devices_names_both():
    with pytest.raises(RuntimeError, match=r"cuda:0.*cpu|cpu.*cuda:0"):
        tg.ones(2, device="cuda") + tg.ones(2)


@pytest.mark.parametrize("count", [0, 1, 129, 3073, 4 << 20, (21 << 20) + 5])
def test_bytes_arrive_as_they_were_when_sent(count):
    source = np.random.default_rng(0).integers(256, size=count, dtype=np.uint8)
    expected = source.copy()
    first = tg.from_numpy(source).cuda()
    source += 1
    second = tg.from_numpy(source).cuda()
    assert np.array_equal(first.cpu().numpy(), expected)
    assert np.array_equal(second.cpu().numpy(), source)


@pytest.mark.parametrize("source", ALL)
def test_conversions_give_the_cpus_bits(source):
    values = [0, -0.0, 1, -1.5, 0.1, 255.5, 1e-6, 65520, 3e9, 2**40 + 1, 1e30, np.inf, np.nan]
    x = tg.tensor(values, dtype=tg.float64).to(getattr(tg, source))
    for name in ALL if TAKES_ALL else ("bool", "int32", "float16", "bfloat16"):
        dtype = getattr(tg, name)
        np.testing.assert_array_equal(to_numpy(x.cuda().to(dtype).cpu()), to_numpy(x.to(dtype)))


@pytest.mark.parametrize("dtype", [tg.int8, tg.int16], ids=str)
def test_narrow_integers_wrap_as_on_the_cpu(dtype):
    def function(x):
        chain = ((x * x + 100).abs() // -3 >> 1) % 11 + x**3 + (x << 3)
        return chain, x[:7].index_add(0, tg.arange(len(x), device=x.device) % 7, x), x.sort().values

    x, jitted = (tg.arange(-500, 501) * 97).to(dtype), tg.jit(function)
    for _ in range(3):
        assert [y.tolist() for y in jitted(x.cuda())] == [y.tolist() for y in function(x)]


@pytest.fixture
def tidy():
    gc.collect()
    tg.cuda.empty_cache()


def test_memory_is_counted_cached_and_given_back(tidy):
    tg.cuda.reset_peak_memory_stats()
    before = tg.cuda.memory_allocated()
    x = tg.ones(1 << 16, device="cuda")
    assert tg.cuda.memory_allocated() - before == 1 << 18
    del x
    assert tg.cuda.memory_allocated() == before
    assert tg.cuda.max_memory_allocated() == tg.cuda.memory_reserved() == before + (1 << 18)
    tg.cuda.empty_cache()
    assert tg.cuda.memory_reserved() == before


def test_out_of_memory_raises_and_the_process_carries_on(tidy):
    free, total = tg.cuda.mem_get_info()
    one = tg.ones(1, dtype=tg.uint8, device="cuda")

    def take(count):
        tensor = tg.empty(count, dtype=tg.uint8, device="cuda")
        tensor[:1] = one
        return tensor

    with pytest.raises(tg.cuda.OutOfMemoryError, match="cuda:0 is out of memory"):
        take(total + 1)
    held = take(free * 6 // 10)
    with pytest.raises(MemoryError, match="smaller batch"):
        take(free * 7 // 10)
    del held
    assert take(free * 7 // 10)[0].item() == 1  # The cache gives way.
    tg.cuda.empty_cache()


INDICES = {
    "uploaded": lambda last: tg.tensor([0, last]).cuda(),
    "counted": lambda last: tg.arange(last + 1, device="cuda"),
    "drawn": lambda last: tg.randint(last, last + 1, (2,), device="cuda"),
    "computed": lambda last: (tg.arange(2, device="cuda") * 2 + last - 2).clamp(min=0),
    "gathered": lambda last: tg.tensor([last, 0, 1]).cuda()[tg.tensor([0, 2]).cuda()],
    "found": lambda last: tg.arange(last + 1.0, device="cuda").argmax(0, keepdim=True),
}


@pytest.mark.parametrize("origin", INDICES)
def test_an_index_is_checked_without_waiting(origin):
    x = tg.arange(5.0, device="cuda")
    with counting() as counts:
        picked = x[INDICES[origin](4)]
    assert counts["waits"] == 0 and picked.max().item() == 4
    with pytest.raises(IndexError, match="index 5 is out of range for size 5"):
        x[INDICES[origin](5)] = 9.0
    assert x.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda labels: labels[1:2].fill_(7),
        lambda labels: labels.copy_(tg.tensor([0, 7, 0])),
        lambda labels: labels[1:].copy_(tg.tensor([7, 0])),
        lambda labels: labels.index_fill_(0, tg.tensor([1]).cuda(), 7),
        tg.jit(lambda labels: labels.copy_(tg.full((3,), 7.0, device="cuda"))),
    ],
)
def test_what_is_known_of_indices_ends_with_a_write(spoil):
    logits = tg.zeros(3, 4, device="cuda")
    for _ in range(4):
        labels = tg.tensor([0, -100, 3]).cuda()
        with counting() as counts:
            F.cross_entropy(logits, labels)
        assert counts["waits"] == 0
        spoil(labels)
        with pytest.raises(IndexError, match="label 7 is out of range for 4 classes"):
            F.cross_entropy(logits, labels)


def test_unknown_indices_are_measured_once():
    labels, logits = (tg.arange(40.0, device="cuda") / 10).long(), tg.zeros(4, 4, device="cuda")
    with counting() as counts:
        for batch in labels.split(4):
            F.cross_entropy(logits, batch)
    assert counts["waits"] == 1
    labels[0], labels[5] = 255, -1
    assert F.cross_entropy(logits, labels[:4], ignore_index=255).item() == pytest.approx(np.log(4))
    with pytest.raises(IndexError, match="label -1"):
        F.cross_entropy(logits, labels[4:8], ignore_index=255)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16"])
def test_large_products_in_every_layout(dtype):
    rng = np.random.default_rng(0)
    shapes = [((5, 2049), (2049, 3)), ((2, 3, 1, 2100), (3, 2100, 4)), ((2, 4, 2500), (2500, 1))]
    for layout in layouts.LAYOUTS:
        for left, right in shapes:
            a, b = rng.standard_normal(left), rng.standard_normal(right) / 50

            def product(a=a, b=b, layout=layout):
                return layout(a, dtype) @ layout(b, dtype)

            with on_gpu(), counting() as counts:
                found = to_numpy(product())
            # The real library may have no algorithm for such odd sizes.
            assert counts["library_calls"] == 1 or IS_REAL
            assert_close(found, to_numpy(product()), TOLERANCE[dtype], (layout, left))


def test_large_products_with_addends_and_epilogues():
    def scenario(jit):
        x, w, bias = tg.randn(6, 2100), tg.randn(4, 2100) / 50, tg.randn(5)
        tall = tg.randn(2100, 3)
        v = tg.randn(3, 2).requires_grad_()

        @jit
        def function():
            twice = tg.autograd.grad((tall @ v).sin().sum() + (tall @ v).cos().sum(), v)
            sums = F.linear(x, w, bias[:4]), F.linear(x, w, bias[1:]), F.linear(x, w, bias[:1])
            return twice, sums, F.linear(x, w, bias[:4]).relu(), tg.addmm(x[:, :4], x, w.T, beta=2)

        yield [function() for _ in range(3)]

    assert assert_like_cpu(scenario, tolerance=1e-4)["library_calls"] > 0


@pytest.mark.parametrize("is_causal", [False, True])
def test_cudnns_attention(is_causal):
    def scenario(jit):
        @jit
        def function(heads, k, v):
            q = heads[..., 1:17].transpose(1, 2) if is_causal else heads[..., :16].transpose(1, 2)
            y = F.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
            return y, tg.autograd.grad(y, (heads, k, v), tg.rand(y.shape).half())

        for _ in range(3):
            shapes = (1, 128, 2, 24), (1, 2, 256, 16), (1, 1, 256, 16)
            yield function(*(tg.randn(shape).half().requires_grad_() for shape in shapes))

    # Its backward pass subtracts terms of order 1 that come from the float16 output.
    counts = assert_like_cpu(scenario, 4e-3, wraps=[tg.jit], slack=tg.finfo(tg.float16).eps)
    assert counts["library_calls"] >= 4  # Two calls step by step, and two in the graph.


def test_long_sums_scans_and_sorts():
    def scenario(_):
        x = tg.rand(70_001)
        yield tg.full((1_000_000,), 0.1).sum(), x.argmax(), x.cumsum(0), x[:5000].sort()
        yield x[1:].view(-1, 4).mean(0), (x > 0.99).nonzero(), x.view(1, -1).log_softmax(1)
        ids, board = tg.randint(7, (3000,)), tg.zeros(7, 2)
        board[ids] = x[:6000].view(-1, 2)  # The last of each id wins.
        yield board

    assert_like_cpu(scenario, tolerance=2e-6, wraps=[None])


def test_float32_means_float32_until_tf32_is_asked_for():
    tg.manual_seed(0)
    a, images, kernel = tg.randn(64, 2560), tg.randn(4, 64, 8, 8), tg.randn(64, 64, 3, 3)
    exact = a.double() @ a.double().T, F.conv2d(images.double(), kernel.double())
    a, images, kernel = a.cuda(), images.cuda(), kernel.cuda()
    both = tg.jit(lambda: (a @ a.T, F.conv2d(images, kernel)))

    def are_rounded():
        results = [both() for _ in range(3)][-1]
        errors = [(x.cpu() - y).norm() / y.norm() for x, y in zip(results, exact, strict=True)]
        assert max(errors) < 2e-3
        return [error.item() > 1e-5 for error in errors]

    assert are_rounded() == [False, False]
    tg.set_float32_matmul_precision("high")
    assert are_rounded() == [True, True]
    tg.backends.cudnn.allow_tf32 = False
    assert are_rounded() == [True, False]
    tg.backends.cuda.matmul.allow_tf32 = False
    assert are_rounded() == [False, False]


def test_threads_share_the_gpu():
    results = {}

    def work(number):
        total = tg.zeros(3, device="cuda")
        add = tg.jit(lambda amount: total.add_(amount))
        results[number] = [add(float(number + i))[0].item() for i in range(30)][-1]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {number: 30 * number + 435 for number in range(3)}


def test_a_forked_child_is_told_that_it_cannot_use_the_gpu():
    x = tg.ones(2, device="cuda")
    with warnings.catch_warnings(action="ignore"):  # Python warns of forking with threads.
        child = os.fork()
    if child == 0:
        try:
            x + 1
        except RuntimeError as error:
            os._exit(0 if "forked" in str(error) else 2)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


def test_a_function_gets_zeros_on_the_device_of_an_output_without_gradient():
    seen = []

    class DoubleAndPlace(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2, x.argmax(0)

        @staticmethod
        def backward(ctx, first, second):
            seen.append(second.device)
            return first * 2

    x = tg.ones(3, device="cuda", requires_grad=True)
    DoubleAndPlace.apply(x)[0].sum().backward()
    assert seen == [x.device]


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_down_columns(name):
    values, seed = np.random.default_rng(0).normal(size=(2, 3, 7, 20))
    results = []
    for device in ("cpu", "cuda"):
        x = tg.tensor(values, device=device, requires_grad=True)
        y = getattr(x, name)(1)
        y.backward(tg.tensor(seed, device=device))
        results.append(to_numpy(tg.stack([y.detach(), x.grad]).cpu()))
    np.testing.assert_allclose(*results, rtol=0, atol=1e-12)
