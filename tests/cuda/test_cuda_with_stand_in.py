"""What needs a machine that can be made to order: missing parts, two GPUs, a damaged cache."""

import os
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from engine.processes import run_python
from on_gpu import assert_like_cpu

HERE = Path(__file__).parent
ASK = """
    try:
        tg.ones(1, device="cuda")
    except RuntimeError as error:
        print(tg.cuda.is_available(), tg.cuda.device_count(), error)
"""
H100 = {
    **{"deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0},
    **{"deviceName": "H100", "totalGlobalMem": 80 << 30, "l2CacheSize": 50 << 20, "warpSize": 32},
    **{"multiProcessorCount": 132, "smClockRateKHz": 1_980_000, "memClockRateKHz": 2_619_000},
    **{"maxGridSize": [2**31 - 1, 65535, 65535], "maxBlockSize": [1024, 1024, 64]},
    **{"maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxCtasPerSM": 32},
    **{"regsPerBlock": 65536, "maxRegistersPerSM": 65536, "supportCoopLaunch": 1},
    **{"maxSharedMemoryPerBlock": 48 << 10, "maxSharedMemoryPerBlockOptin": 227 << 10},
    "reservedSharedMemoryPerBlock": 1024,
}
A100 = H100 | {"deviceVer": 800, "deviceName": "A100", "maxSharedMemoryPerBlockOptin": 163 << 10}
SUM = "print(tg.arange(4.0, device='cuda').sum().item())"


def run(*parts, real=(), **environment):
    start = f"""
        import sys
        sys.path[:0] = {[str(folder) for folder in (HERE, *HERE.parents[:2])]}
        import stand_in, tinygrad_like as tg
        stand_in.install(real={real})
    """
    return run_python("\n".join(map(textwrap.dedent, (start, *parts))), timeout=900, **environment)


def test_a_missing_driver_is_named():
    hide = "tg.cuda._parts.find = lambda name: '/nowhere/libcuda.so.1'"
    assert "False 0" in (text := run(hide, ASK)) and "driver is missing" in text


def test_an_old_driver_is_named():
    assert "False 0" in (text := run(ASK, TG_STAND_IN_VERSION="12080")) and "too old" in text


def test_a_missing_gpu_is_named():
    assert "False 0" in (text := run(ASK, TG_STAND_IN_GPUS="0")) and "finds no GPU" in text


def test_a_missing_wheel_is_named():
    text = run("sys.modules['cuda.pathfinder'] = None", ASK, real=("nvrtc",))
    assert "False 0" in text and "nvrtc is missing" in text and 'install ".[cuda]"' in text


def test_nvidias_libraries_have_every_function_that_we_call():
    assert run("print(tg.cuda.is_available())", real=("nvrtc", "cublasLt", "cudnn")) == "True"


@pytest.mark.parametrize("architecture", [80, 89, 120, 999])
def test_nvrtc_compiles_for_other_gpus_and_for_one_that_it_does_not_know(architecture, tmp_path):
    code = "tg.ones(3, device='cuda', dtype=tg.float16).exp(); tg.cuda.synchronize()"
    run(
        code,
        real=("nvrtc",),
        TG_STAND_IN_ARCHITECTURE=str(architecture),
        TG_CUDA_CACHE=str(tmp_path),
    )
    target = (
        b"architecture=compute_" if architecture == 999 else b"architecture=sm_%d" % architecture
    )
    assert {target in path.read_bytes() for path in tmp_path.iterdir()} == {True}


def test_nvrtc_compiles_the_benchmarks_plans():
    """At their full sizes, as nothing is computed."""
    code = """
        from benchmarks.contestants.on_gpu import JittedTinygradLike
        from benchmarks.workloads import GPU_MODELS
        for workload in GPU_MODELS.values():
            before = tg._C.cuda_statistics(0)["graph_launches"]
            JittedTinygradLike(1).job(workload)(4)
            assert tg._C.cuda_statistics(0)["graph_launches"] - before >= 2, workload
    """
    run(code, real=("nvrtc",), TG_STAND_IN_GIBIBYTES="80")


@pytest.mark.parametrize("gpu", [H100, A100], ids=lambda gpu: gpu["deviceName"])
def test_cudnn_has_engines_for_our_convolution_and_attention(gpu):
    code = f"""
        import tinygrad_like.nn.functional as F
        stand_in.use_real_cudnn({gpu})

        def library_calls(function, dtype, *shapes):
            before = tg._C.cuda_statistics(0)["library_calls"]
            inputs = [tg.zeros(shape, dtype=dtype, device="cuda") for shape in shapes]
            y = function(*(x.requires_grad_() for x in inputs))
            y.backward(tg.zeros_like(y))
            print(tg._C.cuda_statistics(0)["library_calls"] - before)

        def attend(qkv):
            return F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4), is_causal=True)

        library_calls(attend, tg.bfloat16, (2, 128, 3, 2, 64))
        library_calls(F.conv2d, tg.float16, (8, 16, 9, 9), (32, 16, 3, 3))
        for tg.backends.cudnn.allow_tf32 in (False, True):
            library_calls(F.conv2d, tg.float32, (64, 1, 28, 28), (32, 1, 3, 3))
            library_calls(F.conv2d, tg.float32, (64, 32, 13, 13), (64, 32, 3, 3))
    """
    assert run(code, real=("nvrtc",)).split() == ["2"] + ["3"] * 5


def test_cudnn_accepts_the_op_tables_convolutions():
    code = f"""
        from ops.harness import Run
        from ops.sampling import Scale
        from ops.table import OPS
        stand_in.use_real_cudnn({H100})

        for op in (op for op in OPS if op.name.startswith("conv")):
            for call, dtype in zip(op.samples(Scale.SMALL, 4), op.dtypes):
                run = Run(op, call, dtype)
                variables = [x.cuda().requires_grad_() for x in run.variables()]
                [y] = run(*variables)
                y.backward(tg.zeros_like(y))
        print(tg._C.cuda_statistics(0)["library_calls"])
    """
    assert int(run(code, real=("nvrtc",))) > 12


def test_the_cache_is_used_and_survives_damage(tmp_path):
    def compile_kernels():
        assert run(SUM, TG_CUDA_CACHE=str(tmp_path)) == "6.0"
        return {
            path: (path.stat().st_ino, path.read_bytes()) for path in sorted(tmp_path.iterdir())
        }

    with ThreadPoolExecutor() as pool:  # Two processes at once.
        assert list(pool.map(lambda _: run(SUM, TG_CUDA_CACHE=str(tmp_path)), "ab")) == ["6.0"] * 2
    entries = compile_kernels()
    assert len(entries) == 2 and compile_kernels() == entries
    (first, (_, whole)), (second, (_, other)) = entries.items()
    flipped = whole[:-500] + bytes([whole[-500] ^ 1]) + whole[-499:]
    for damage in [(flipped, b""), (whole[: len(whole) // 2], whole)]:
        first.write_bytes(damage[0])
        second.write_bytes(damage[1])
        assert [contents for _, contents in compile_kernels().values()] == [whole, other]


def test_a_cache_that_cannot_be_written_does_no_harm():
    assert run(SUM, TG_CUDA_CACHE=os.path.join(os.devnull, "cache")) == "6.0"


def test_our_own_kernels_take_what_the_libraries_decline(monkeypatch):
    def scenario(_):
        x, w = tg.randn(2, 6, 7, 11).requires_grad_(), tg.randn(4, 3, 2, 3).requires_grad_()
        y = F.conv2d(x, w, tg.randn(4), (2, 1), 1, (1, 2), groups=2)
        yield y, tg.autograd.grad(y, (x, w), tg.rand_like(y))
        x, w = tg.randn(2, 4, 5, 3, 4).requires_grad_(), tg.randn(6, 2, 3, 2, 2).requires_grad_()
        y = F.conv3d(x, w, tg.randn(6), (2, 1, 1), (1, 0, 1), (1, 1, 2), groups=2)
        yield y, tg.autograd.grad(y, (x, w), tg.rand_like(y))
        yield tg.randn(3, 2222) @ tg.randn(2222, 5)

    monkeypatch.setenv("TG_STAND_IN_DECLINES", "1")
    assert assert_like_cpu(scenario, wraps=[None])["library_calls"] == 0


def test_two_gpus():
    with tg.cuda.device(1):
        x = tg.ones(3, device="cuda", requires_grad=True)
    assert (x.device, tg.cuda.current_device()) == (tg.device("cuda:1"), 0)
    with pytest.raises(RuntimeError, match=r"cuda:1.*cuda:0|cuda:0.*cuda:1"):
        x + tg.ones(3, device="cuda")
    step = tg.jit(lambda: ((x * 2).to("cuda:0") * 3).sum().backward())
    for _ in range(4):
        step()
    assert (x.grad.device, x.grad.tolist()) == (x.device, [24] * 3)
