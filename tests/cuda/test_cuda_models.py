"""Layers, optimizers and whole models on the GPU, against the CPU."""

import sys
from pathlib import Path

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from jit.comparing import Trainer
from nn.layer_table import CASES, leaves
from on_gpu import IS_REAL, assert_like_cpu, counting
from tinygrad_like import nn

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.contestants import on_gpu, torch_style
from benchmarks.jobs import agree, first_losses
from benchmarks.workloads import MODELS, model_named

# One head's scores are more than attention keeps in memory at once.
QUERIES, KEYS = (13_000, 12_001) if IS_REAL else (1100, 1001)
OPTIMIZERS = ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta"]


@pytest.fixture
def float32():
    """Undoes what a contestant sets."""

    def restore():
        tg.set_float32_matmul_precision("highest")
        tg.backends._precision.settings.convolution_tf32 = None

    yield restore
    restore()


@pytest.mark.parametrize("seed", [None, 1] if IS_REAL else [1], ids=lambda seed: f"sizes {seed}")
@pytest.mark.parametrize("name", MODELS)
def test_the_benchmarks_steps(name, seed, float32):
    workload = model_named(name, seed)
    if not IS_REAL:
        largest = 19 if name == "cnn" else 7
        workload = workload.resized(lambda size: size if size < largest else largest - size % 3)
    threads = tg.get_num_threads()
    expected = first_losses(torch_style.TinygradLike(threads).job(workload))
    for contestant in (on_gpu.TinygradLike(threads), on_gpu.JittedTinygradLike(threads)):
        float32()
        job = contestant.job(workload)
        with counting() as counts:
            losses = first_losses(job)
        assert agree(losses, expected), (losses, expected)
        assert counts["waits"] == len(losses)  # Only for reading them.
    assert counts["graph_launches"] >= len(losses) - 3


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers(name):
    def scenario(jit):
        options = {"momentum": 0.9} if name == "SGD" else {"eps": 1e-2}
        trainer = Trainer(8, getattr(tg.optim, name), dropout=0.2, **options)
        step = jit(trainer.step)
        for _ in range(4):
            yield step(*trainer.batch()), trainer.state()

    assert_like_cpu(scenario)


@pytest.mark.parametrize("name", ["LBFGS", "Muon"])
def test_optimizers_that_are_more_than_a_formula(name):
    def scenario(jit):
        weight, x = nn.Parameter(tg.randn(4, 3)), tg.randn(6, 4)
        optimizer = getattr(tg.optim, name)([weight], lr=0.1)

        def closure():
            optimizer.zero_grad()
            loss = (x @ weight - 1).square().mean()
            loss.backward()
            return loss

        yield jit(optimizer.step)(closure), weight

    assert_like_cpu(scenario, tolerance=1e-3)


def gradients_of(module, *inputs):
    inputs = [x.requires_grad_() for x in inputs]
    output = module(*inputs)
    output = output[0] if isinstance(output, tuple) else output
    parameters = list(module.parameters()) if isinstance(module, nn.Module) else []
    return output, tg.autograd.grad(output, inputs + parameters, tg.rand_like(output))


LAYERS = {
    "LSTM in one launch": lambda: gradients_of(nn.LSTM(3, 70), tg.randn(4, 2, 3)),
    "LSTM of more than 128": lambda: gradients_of(nn.LSTM(3, 130), tg.randn(3, 2, 3)),
    "LSTM step by step": lambda: gradients_of(nn.LSTM(3, 257), tg.randn(3, 2, 3)),
    "LSTM, two ways": lambda: gradients_of(nn.LSTM(3, 5, 2, bidirectional=True), tg.randn(4, 2, 3)),
    "GRU": lambda: gradients_of(nn.GRU(3, 5), tg.randn(4, 2, 3)),
    "transformer": lambda: gradients_of(nn.TransformerEncoderLayer(8, 2, 16), tg.randn(5, 3, 8)),
    "batch norm": lambda: gradients_of(nn.BatchNorm2d(3), tg.randn(40, 3, 9, 9)),
    "group norm": lambda: gradients_of(nn.GroupNorm(2, 4), tg.randn(3, 4, 5)),
    "long rows": lambda: gradients_of(nn.LayerNorm(1500), tg.randn(3, 1500)),
    "upsampling": lambda: gradients_of(nn.Upsample(None, 2, "bilinear"), tg.randn(1, 2, 3, 3)),
    "attention in pieces": lambda: gradients_of(
        lambda *qkv: F.scaled_dot_product_attention(*qkv, dropout_p=0.2, is_causal=True),
        *(tg.randn(2, 1, length, 2) for length in (QUERIES, KEYS, KEYS)),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers(name):
    assert_like_cpu(lambda jit: [LAYERS[name]()], tolerance=1e-4, wraps=[None])


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_layer_table(case):
    def scenario(_):
        module = case.build(tg, "float32")
        args, kwargs, variables = case.inputs(tg, "float32")
        outputs = leaves(module(*args, **kwargs))
        score = sum((y * tg.rand(y.shape)).sum() for y in outputs if y.is_floating_point())
        wanted = [*variables, *module.parameters()]
        yield outputs, module.state_dict(), tg.autograd.grad(score, wanted, allow_unused=True)

    assert_like_cpu(scenario, tolerance=1e-4, wraps=[None])


def test_transforms_of_functions():
    def scenario(_):
        x, w = tg.randn(5, 3), tg.randn(3, 4)

        def loss(w, row):
            return F.log_softmax(row @ w, 0)[1]

        yield tg.vmap(tg.func.grad(loss), (None, 0))(w, x), tg.func.hessian(loss)(w, x[0])

    assert_like_cpu(scenario, wraps=[None])


def test_a_checkpoint_moves_between_devices(tmp_path):
    def resumed(path, device):
        trainer = Trainer(optimizer=tg.optim.Adam, eps=1e-2)
        trainer.model.to(device)
        if path.exists():
            saved = tg.load(path, map_location=device)
            trainer.model.load_state_dict(saved["model"])
            trainer.optimizer.load_state_dict(saved["optimizer"])
        trainer.step(*(x.to(device) for x in trainer.batch()))
        tg.save(
            {"model": trainer.model.state_dict(), "optimizer": trainer.optimizer.state_dict()}, path
        )
        return trainer.model[0].weight

    weights = []
    for devices in (["cpu"] * 3, ["cuda", "cpu", "cuda"]):
        tg.manual_seed(0)
        weights.append([resumed(tmp_path / devices[0], device) for device in devices][-1])
    assert tg.allclose(weights[0], weights[1].cpu(), atol=1e-5)
    assert tg.load(tmp_path / "cuda")["model"]["0.weight"].is_cuda


@pytest.mark.parametrize("dtype", [tg.bfloat16, tg.float16], ids=str)
def test_mixed_precision_follows_float32(dtype):
    def losses(device, enabled):
        tg.manual_seed(0)
        layers = nn.Conv2d(1, 8, 3), nn.Flatten(2), nn.TransformerEncoderLayer(16, 2, 16, 0.0)
        model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(128, 3)).to(device)
        optimizer = tg.optim.SGD(model.parameters(), lr=0.02)
        scaler = tg.amp.GradScaler(device, init_scale=256, enabled=enabled)
        x, y = tg.randn(4, 1, 6, 6).to(device), tg.randint(3, (4,)).to(device)

        @tg.jit
        def step():
            optimizer.zero_grad()
            with tg.autocast(device, dtype, enabled):
                logits = model(x)
                loss = F.cross_entropy(logits, y)
            assert (logits.dtype, loss.dtype) == (dtype if enabled else tg.float32, tg.float32)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            return loss

        return [step().item() for _ in range(4)]

    expected = losses("cpu", False)
    assert losses("cuda", True) == pytest.approx(expected, abs=0.02)
    assert expected[-1] < expected[0] - 0.2
