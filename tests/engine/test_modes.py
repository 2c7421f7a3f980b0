"""Context managers that switch a setting: nested, shared by threads, and under Ctrl-C."""

import copy
import functools
import pickle
import threading

import pytest

import tinygrad_like as tg
from interrupts import interrupt_repeatedly
from tinygrad_like import func, nn
from tinygrad_like.autograd import detect_anomaly, set_detect_anomaly
from tinygrad_like.autograd.function import transposing
from tinygrad_like.explain._models import evaluated
from tinygrad_like.learn._training import Trainer
from tinygrad_like.utils.checkpoint import checkpoint

MODES = {
    "no_grad": tg.no_grad,
    "inference_mode": tg.inference_mode,
    "set_grad_enabled": lambda: tg.set_grad_enabled(False),
    "autocast": lambda: tg.autocast("cpu"),
    "detect_anomaly": detect_anomaly,
    "set_detect_anomaly": lambda: set_detect_anomaly(True),
}
every_mode = pytest.mark.parametrize("make", MODES.values(), ids=MODES)
USUAL = (True, False, False)


def settings():
    return tg.is_grad_enabled(), tg.is_autocast_enabled("cpu"), tg.is_anomaly_enabled()


def assert_usual():
    assert settings() == USUAL


@pytest.fixture(autouse=True)
def contain_a_stranded_mode():
    with tg.enable_grad(), tg.autocast("cpu", enabled=False), set_detect_anomaly(False):
        yield


@every_mode
def test_one_object_may_be_entered_again(make):
    mode = make()
    for _ in range(2):
        with mode:
            with mode:
                inside = settings()
            assert settings() == inside != USUAL
        assert_usual()


@every_mode
def test_threads_that_share_an_object_each_get_their_own_setting_back(make):
    mode, seen = make(), []
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with make():
            with mode:
                entered.set()
                may_leave.wait()
            seen.append(settings())
        seen.append(settings())

    thread = threading.Thread(target=other)
    with mode:
        inside = settings()
        thread.start()
        entered.wait()
    here = settings()
    may_leave.set()
    thread.join()
    assert [here, *seen] == [USUAL, inside, USUAL]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("name", ["no_grad", "inference_mode", "autocast", "detect_anomaly"])
def test_a_mode_can_be_copied(name, duplicate):
    with duplicate(MODES[name]()):
        assert settings() != USUAL
    assert_usual()


def test_a_setting_made_at_once_outlasts_a_later_exception():
    with pytest.raises(ZeroDivisionError):
        tg.set_grad_enabled(False)
        raise ZeroDivisionError
    assert not tg.is_grad_enabled()


def test_leaving_without_entering_is_an_error():
    with pytest.raises(RuntimeError, match=r"no_grad: .* without __enter__"):
        tg.no_grad().__exit__(None, None, None)


@every_mode
def test_ctrl_c_never_strands_a_with_block(make):
    def body():
        with make():
            pass

    interrupt_repeatedly(body, assert_usual)


def test_ctrl_c_never_strands_enable_grad():
    def body():
        with tg.enable_grad():
            pass

    def check():
        assert not tg.is_grad_enabled()

    with tg.no_grad():
        interrupt_repeatedly(body, check)
        interrupt_repeatedly(lambda: func.jvp(tg.sin, (tg.ones(1),), (tg.ones(1),)), check)
    assert not transposing.get()


class Double(tg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x


@pytest.mark.parametrize(
    "make",
    [
        lambda: tg.no_grad()(abs),
        lambda: tg.autocast("cpu")(abs),
        lambda: nn.BatchNorm1d(2),
        lambda: Double.apply,
        lambda: tg.jit(tg.no_grad()(abs)),
    ],
    ids=["no_grad", "autocast", "BatchNorm1d", "Function", "jit"],
)
def test_ctrl_c_never_strands_a_call(make):
    function, x = make(), tg.eye(2)
    interrupt_repeatedly(lambda: function(x), assert_usual)


def test_ctrl_c_never_strands_a_profile():
    def body():
        with tg.profile():
            pass

    interrupt_repeatedly(body, body)  # A second profile raises while one is recording.


def test_ctrl_c_never_strands_a_vmap():
    mapped, x = tg.vmap(abs), tg.ones(2)
    interrupt_repeatedly(lambda: mapped(x), lambda: tg.rand(1))  # That raises inside a vmap.


def test_ctrl_c_never_leaves_a_module_with_the_tensors_of_a_functional_call():
    layer, x = nn.Linear(1, 1), tg.ones(1)
    own, others = list(layer.parameters()), {"weight": tg.ones(1, 1), "bias": x}

    def check():
        assert layer.weight is own[0] and layer.bias is own[1]

    interrupt_repeatedly(lambda: func.functional_call(layer, others, x), check)


def test_ctrl_c_never_strands_the_autocast_of_a_checkpoint():
    x = tg.ones(1, requires_grad=True)

    def body():
        with tg.autocast("cpu"):
            y = checkpoint(tg.sin, x)
        y.backward()

    interrupt_repeatedly(body, assert_usual)


def test_ctrl_c_cannot_strand_no_sync():
    model = nn.Module()
    model.require_backward_grad_sync = True
    no_sync = functools.partial(nn.parallel.DistributedDataParallel.no_sync, model)

    def body():
        with no_sync(), no_sync():
            assert not model.require_backward_grad_sync

    def check():
        assert model.require_backward_grad_sync

    interrupt_repeatedly(body, check)
    assert no_sync()(lambda: model.require_backward_grad_sync)() is False


def test_ctrl_c_cannot_leave_an_explained_model_in_evaluation():
    model = nn.Sequential(nn.Identity(), nn.Identity().eval())

    def check():
        assert [module.training for module in model.modules()] == [True, True, False]

    interrupt_repeatedly(lambda: evaluated(model, None), check)


def test_ctrl_c_cannot_leave_an_estimator_its_stream_or_its_training_mode():
    model, rows = nn.Sequential(nn.Dropout(), nn.Linear(1, 1)), tg.arange(2)
    optimizer = tg.optim.SGD(model.parameters(), 0)
    trainer = Trainer(model, optimizer, tg.Generator().manual_seed(1), may_draw=True)
    trainer.step = lambda *_: tg.rand(())
    outside = tg.get_rng_state()

    def check():
        assert tg.equal(tg.get_rng_state(), outside)
        assert not any(module.training for module in model.modules())

    interrupt_repeatedly(lambda: trainer.epoch(None, None, None, rows, 2), check)
    assert trainer.epoch(None, None, None, rows, 2) != trainer.epoch(None, None, None, rows, 2)


def test_a_tangent_that_no_grad_cuts_off_wholly_raises():
    x = tg.ones(2)
    with pytest.raises(RuntimeError, match=r"jvp: .* move no_grad"):
        func.jvp(tg.no_grad()(lambda x: x.sin()), (x,), (x,))
    with pytest.raises(RuntimeError, match=r"jacfwd: .* move no_grad"):
        func.jacfwd(tg.no_grad()(lambda x: x.sin()))(x)

    def scaled(x):
        with tg.no_grad():
            scale = x.sum()
        return x / scale

    assert tg.equal(func.jacfwd(scaled)(x), func.jacrev(scaled)(x))
    with tg.no_grad():
        assert func.jvp(lambda x: 2 * x, (x,), (x,))[1].tolist() == [2, 2]
        assert func.jvp(tg.zeros_like, (x,), (x,))[1].tolist() == [0, 0]
