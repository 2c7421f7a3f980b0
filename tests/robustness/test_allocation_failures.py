"""A training step that runs out of memory raises MemoryError, stays whole and can be retried."""

import copy
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from ops.harness import threads
from tinygrad_like import _C, nn, optim

BATCH, CLASSES = 4, 3


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(7, 4), nn.LSTM(4, CLASSES, batch_first=True)

    def forward(self, tokens):
        return self.lstm(self.embedding(tokens))[0][:, -1]


def head(features):
    return nn.Flatten(), nn.Linear(features, CLASSES)


# Each gives a model and its input.
MODELS = {
    "mlp": lambda: (nn.Sequential(nn.Linear(5, 6), nn.ReLU(), *head(6)), tg.randn(BATCH, 5)),
    "cnn": lambda: (
        nn.Sequential(
            nn.Conv2d(1, 2, 3),
            nn.BatchNorm2d(2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Dropout(),
            *head(8),
        ),
        tg.randn(BATCH, 1, 6, 6),
    ),
    "lstm": lambda: (Recurrent(), tg.randint(7, (BATCH, 3))),
    "attention": lambda: (
        nn.Sequential(nn.TransformerEncoderLayer(4, 2, 6, batch_first=True), *head(12)),
        tg.randn(BATCH, 3, 4),
    ),
}
OPTIMIZERS = {
    "sgd": lambda params: optim.SGD(params, lr=0.1, momentum=0.9),
    "adam": lambda params: optim.Adam(params, lr=0.1),
    "muon": lambda params: optim.Muon([p for p in params if p.ndim == 2], lr=0.1, ns_steps=1),
}


def values(tree):
    """Nested dicts and lists with each tensor as its bytes. Raises if a tensor was lost."""
    if isinstance(tree, dict):
        return {key: values(item) for key, item in tree.items()}
    if isinstance(tree, list):
        return [values(item) for item in tree]
    return tree.detach().clone().numpy().tobytes() if isinstance(tree, tg.Tensor) else tree


class Training:
    def __init__(self, model, inputs, make_optimizer):
        self.model, self.inputs = copy.deepcopy(model), inputs
        self.labels = tg.arange(len(inputs)) % CLASSES
        self.params = list(self.model.parameters())
        self.optimizer = make_optimizer(self.params)
        self.scheduler = optim.lr_scheduler.ExponentialLR(self.optimizer, 0.5)

    def backward(self):
        tg.manual_seed(0)
        F.cross_entropy(self.model(self.inputs), self.labels).backward()

    def update(self):
        self.optimizer.step()
        self.scheduler.step()

    def step(self, set_to_none=True):
        self.model.zero_grad(set_to_none)
        self.backward()
        nn.utils.clip_grad_norm_(self.params, 0.1)
        self.update()

    def state(self):
        return values([self.params, self.optimizer.state_dict(), self.scheduler.state_dict()])

    def grads(self):
        return values([param.grad for param in self.params])


def fails(action, *arguments, at):
    """Whether the action reaches its allocation number `at`, where it must raise MemoryError."""
    _C.fail_allocation(at)
    try:
        action(*arguments)
    except MemoryError:
        assert _C.fail_allocation(0) == 0 and tg.is_grad_enabled()
        return True
    finally:
        unreached = _C.fail_allocation(0)
    assert unreached, "the failure was swallowed"
    return False


def check_each_failure(make, action, mode, observe=Training.state):
    """Fails each allocation of `action(make())` in turn, and returns how many there are."""
    run = action if mode == "eager" else tg.jit(action)
    run(finished := make())
    before, after = observe(make()), observe(finished)
    assert before != after
    for at in itertools.count(1):
        training = make()
        if mode == "miss":
            run.clear()
        if not fails(run, training, at=at):
            return at - 1
        assert observe(training) == before, f"allocation {at}"
        training.grads(), values(list(training.model.buffers()))  # none is lost
        run(training)
        assert observe(training) == after, f"the retry after allocation {at}"


def maker(model, optimizer, *history):
    """A function that gives equal trainings, each of which has been through `history`."""
    tg.manual_seed(0)
    parts = (MODELS[model] if isinstance(model, str) else model)()

    def make():
        training = Training(*parts, OPTIMIZERS[optimizer])
        for action in history:
            action(training)
        return training

    return make


each_mode = pytest.mark.parametrize("mode", ["eager", "miss", "hit"])


@each_mode
@pytest.mark.parametrize("earlier_steps", [0, 1])
@pytest.mark.parametrize(
    ("model", "optimizer"),
    [
        *(("mlp", name) for name in OPTIMIZERS),
        ("cnn", "sgd"),
        ("lstm", "muon"),
        ("attention", "adam"),
    ],
)
def test_a_step_is_whole_at_each_allocation(model, optimizer, earlier_steps, mode):
    make = maker(model, optimizer, *[Training.step] * earlier_steps)
    assert check_each_failure(make, Training.step, mode) > len(make().params)


@each_mode
@pytest.mark.parametrize("earlier_steps", [0, 1])
def test_gradients_that_are_kept_between_steps_survive(earlier_steps, mode):
    make = maker("mlp", "adam", *[Training.step] * earlier_steps)
    assert check_each_failure(make, lambda training: training.step(set_to_none=False), mode)


def drop_one_gradient(training):
    training.params[1].grad = None


@each_mode
@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_no_gradient_is_half_accumulated(model, mode):
    make = maker(model, "sgd", Training.backward, drop_one_gradient)
    assert check_each_failure(make, Training.backward, mode, Training.grads)


def test_a_failed_jitted_step_keeps_the_gradients_of_earlier_batches():
    def last_batch(training):
        training.backward()
        training.update()
        training.optimizer.zero_grad()

    make = maker("mlp", "adam", Training.backward, Training.update)
    assert check_each_failure(make, last_batch, "hit", lambda t: (t.state(), t.grads()))


def test_a_failed_jitted_call_loses_no_parameter_whose_data_it_assigns():
    def descend(training):
        training.model.zero_grad()
        training.backward()
        for param in training.params:
            param.data = param.data - 0.1 * param.grad

    assert check_each_failure(maker("mlp", "sgd"), descend, "hit")


def test_a_step_is_whole_when_numpy_shares_one_parameter():
    make = maker("mlp", "adam", Training.backward, lambda t: t.params[1].detach().numpy())
    assert check_each_failure(make, Training.update, "hit")
    assert check_each_failure(make, Training.step, "hit")


def wide_convolution():
    """Its padded image, and so the working space of two kernels, outgrows the scratch stack."""
    layers = nn.Conv2d(1, 2, 3, stride=2098, padding=1), nn.Tanh(), *head(8)
    return nn.Sequential(*layers), tg.randn(1, 1, 2100, 2100)


@pytest.mark.parametrize("mode", ["eager", "hit"])
def test_a_step_is_whole_when_a_kernel_gets_no_working_space(mode):
    make = maker(wide_convolution, "adam", Training.step)
    training = make()
    _C.reset_peak_memory()
    training.step()
    assert _C.memory_stats()["peak"] - _C.memory_stats()["live"] > 16 * 2**20
    with threads(2):
        assert check_each_failure(make, Training.step, mode)


def test_work_that_fails_after_a_jitted_step_leaves_that_step_whole():
    def step_and_evaluate(training):
        training.step()
        return training.model(training.inputs)

    make, run = maker(wide_convolution, "adam"), tg.jit(step_and_evaluate)
    run(finished := make())
    states, seen = [make().state(), finished.state()], set()
    for at in itertools.count(1):
        if not fails(run, training := make(), at=at):
            break
        seen.add(states.index(training.state()))
    assert seen == {0, 1}


def test_fusion_moves_no_write_ahead_of_a_kernel_that_can_fail():
    @tg.jit
    def write_last(total, x):
        y = x * 2
        result = F.conv2d(y, weight, stride=2098, padding=1)
        total += y
        return result

    x, weight = tg.ones(1, 1, 2100, 2100), tg.ones(1, 1, 3, 3)
    total = tg.zeros_like(x)
    for at in itertools.count(1):
        if not fails(write_last, total, x, at=at):
            break
        assert not total.any()
    assert at > 3 and total.min() == total.max() == 2  # the result, the arena, the working space


def test_a_jitted_step_raises_when_its_queue_fails_on_another_thread():
    @tg.jit
    def step(training):
        training.step()
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(fails, training.params[0].tolist, at=1).result()

    make = maker("mlp", "adam")
    with pytest.raises(MemoryError):
        step(training := make())
    assert training.state() == make().state()
