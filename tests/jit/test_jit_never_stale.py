"""What freezes in a jit that skips the Python. Here each equals eager, call after call."""

import numpy as np
import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from jit.comparing import Trainer, assert_like_eager, assert_same, snapshot
from tinygrad_like import nn


def test_a_closed_over_number(width):
    def scenario(jit):
        x = tg.randn(width, width)
        scaled = jit(lambda: (x * number + number).tanh())
        for number in (0.5, 2.5, 0.0, 1.0, -1.0, 3, 0, 1, True, float("inf"), 0.5):  # noqa: B007
            yield scaled()

    assert_like_eager(scenario)


def test_numbers_that_are_equal_on_the_first_call_only(width):
    def scenario(jit):
        x = tg.randn(width, width)
        function = jit(lambda a, b: (x * a).sin() + (x * b).sin() * b)
        for a, b in [(0.5, 0.5), (0.5, 0.5), (0.5, 2.0), (3.0, 2.0)]:
            yield function(a, b)

    assert_like_eager(scenario)


def test_an_exponent(width):
    def scenario(jit):
        x = (tg.rand(width, width) + 0.5).requires_grad_()
        function = jit(lambda e: tg.autograd.grad((x**e).sum(), x))
        for exponent in (2, 2, 3, 0.5, 1, 0, -1, 1.7, 2.3, 2):
            yield function(exponent)

    assert_like_eager(scenario)


def test_a_learning_rate_and_a_momentum(width):
    def scenario(jit):
        trainer = Trainer(width)
        step = jit(trainer.step)
        for rate, momentum in [(0.1, 0), (0.05, 0), (0.1, 0.9), (0.2, 0.5), (0, 0.3), (0.1, 0)]:
            trainer.optimizer.param_groups[0].update(lr=rate, momentum=momentum)
            yield step(*trainer.batch()), trainer.state()

    assert_like_eager(scenario)


@pytest.mark.parametrize("name", ["Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta"])
def test_a_schedule_with_clipping(name, width):
    def scenario(jit):
        # A large epsilon keeps the update of a gradient near zero from amplifying rounding.
        trainer = Trainer(width, getattr(tg.optim, name), lr=0.01, eps=1e-2)
        scheduler = tg.optim.lr_scheduler.CosineAnnealingLR(trainer.optimizer, 6)

        @jit
        def step(x, y):
            trainer.optimizer.zero_grad(set_to_none=False)
            F.cross_entropy(trainer.model(x), y).backward()
            norm = nn.utils.clip_grad_norm_(trainer.model.parameters(), 0.3)
            trainer.optimizer.step()
            scheduler.step()
            return norm

        for _ in range(6):
            yield step(*trainer.batch()), trainer.state()

    assert assert_like_eager(scenario)[0].hits >= 3


def test_a_flag_or_a_value_that_picks_a_branch(width):
    def scenario(jit):
        @jit
        def function(x, flag):
            x = x.exp() if flag else x.sin()
            return x * 2 if x[0, 0] > 0.5 else x - 1

        for call in range(12):
            yield function(tg.randn(width, width), call % 3 == 0)

    assert_like_eager(scenario)


def test_eval_and_train_between_calls(width):
    def scenario(jit):
        model = nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.Dropout(0.5))
        predict = jit(model)
        for training in (True, True, False, False, True, False):
            model.train(training)
            yield predict(tg.randn(2 * width, width)), model.state_dict()

    assert_like_eager(scenario)


def test_results_kept_from_earlier_calls(width):
    def scenario(jit):
        function = jit(lambda x: ((x + 1).tanh(), (x @ x.T / width)[1:], x.sum()))
        yield [function(tg.randn(width, width)) for _ in range(5)]

    assert_like_eager(scenario)


def test_an_intermediate_that_is_kept_on_some_calls_only(width):
    def scenario(jit):
        kept = []

        @jit
        def function(x, keep):
            hidden = x @ x / width
            if keep:
                kept.append(hidden[1:])
            return hidden.tanh() * 2

        for keep in (False, False, True, False, True):
            yield function(tg.randn(width, width), keep), kept

    assert_like_eager(scenario)


def test_a_result_fed_back_in(width):
    def scenario(jit):
        function = jit(lambda a, b: (b, (a.T + b @ a / width).tanh()))
        pair = tg.randn(width, width), tg.randn(width, width)
        for _ in range(6):
            yield (pair := function(*pair))

    assert_like_eager(scenario)


@pytest.mark.parametrize("alias", [lambda x: x, tg.detach, tg.t, lambda x: x[::-1]])
@pytest.mark.parametrize("aliased_first", [False, True])
def test_one_tensor_passed_twice(alias, aliased_first, width):
    def scenario(jit):
        @jit
        def function(a, b):
            before = b * 2
            a.mul_(3).add_(b)
            return before + b

        for call in range(5):
            a = tg.randn(width, width)
            b = alias(a if call % 2 != aliased_first else tg.randn(width, width))
            yield function(a, b), a, b

    assert_like_eager(scenario)


def test_a_decorated_method_on_two_objects(width):
    def scenario(jit):
        class Decorated(Trainer):
            step = jit(Trainer.step)

        trainers = Decorated(width), Decorated(width, lr=0.3)
        for trainer in trainers * 3:
            yield trainer.step(*trainer.batch()), [each.state() for each in trainers]

    assert assert_like_eager(scenario)[0].hits >= 4


def test_a_parameter_replaced_loaded_or_changed_between_calls(width):
    def scenario(jit):
        layer, x = nn.Linear(width, width), tg.randn(width, width)
        predict = jit(tg.no_grad(lambda: layer(layer(layer(x).relu()).relu())))
        weight = layer.weight.detach().numpy()
        changes = [
            lambda: np.negative(weight, out=weight),
            lambda: setattr(layer, "weight", nn.Parameter(tg.randn(width, width) / width)),
            lambda: layer.load_state_dict(nn.Linear(width, width).state_dict()),
            lambda: layer.load_state_dict(nn.Linear(width, width).state_dict(), assign=True),
            lambda: layer.weight.data[1].fill_(0.1),
            lambda: setattr(layer.weight, "data", layer.weight.data.T),
            lambda: setattr(layer, "bias", None),
            layer.double,
        ]
        for change in changes:
            yield predict(), predict()
            change()
        yield predict()

    assert_like_eager(scenario)


def test_a_layer_frozen_between_calls(width):
    def scenario(jit):
        trainer = Trainer(width)
        step = jit(trainer.step)
        for trainable in (True, True, False, False, True):
            trainer.model[0].requires_grad_(trainable)
            yield step(*trainer.batch()), trainer.state()

    assert_like_eager(scenario)


def test_a_mask_that_selects_two_items_and_then_three(width):
    def scenario(jit):
        x = tg.randn(width, width)
        function = jit(lambda count: (x * 2)[tg.arange(width) < count].exp())
        for count in (2, 2, 3, 0, 2):
            yield function(count)

    assert_like_eager(scenario)


def test_a_smaller_last_batch(width):
    def scenario(jit):
        trainer = Trainer(width)
        step = jit(trainer.step)
        x, y = trainer.batch(3 * width + 1)
        for _ in range(3):
            for batch in zip(x.split(width), y.split(width), strict=True):
                yield step(*batch), trainer.state()

    assert assert_like_eager(scenario)[0].hits >= 8


def test_dropout_differs_on_each_call_and_follows_the_seed(width):
    def scenario(jit):
        @jit
        def function():
            tg.randn(width)  # Unused, but it moves the generator on.
            return F.dropout(tg.ones(width, width), 0.5)

        masks = [function() for _ in range(4)]
        assert len({mask.numpy().tobytes() for mask in masks}) == 4
        tg.manual_seed(0)
        assert tg.equal(function(), masks[0])
        yield masks, tg.get_rng_state()

    assert_like_eager(scenario, tolerance=0)


def test_printing_reading_and_appending_in_the_middle(width, capsys):
    def scenario(jit):
        trainer, history = Trainer(width), []

        @jit
        def step(x, y):
            loss = trainer.step(x, y)
            print(loss, f"{loss:.2f}")
            history.append(trainer.step(x, y).item())
            history.append(trainer.step(x, y))
            history.append(trainer.model[3].bias.tolist())
            return trainer.step(x, y)

        for _ in range(3):
            yield step(*trainer.batch()), history, capsys.readouterr().out

    assert_like_eager(scenario)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_exception_in_the_middle(error, width):
    def scenario(jit):
        trainer, kept = Trainer(width), []

        @jit
        def step(x, y, fails):
            kept.append(trainer.step(x, y))
            if fails:
                raise error("stop")
            return trainer.step(x, y)

        for _ in range(2):
            yield step(*trainer.batch(), False)
            with pytest.raises(error, match="stop"):
                step(*trainer.batch(), True)
            yield kept, trainer.state()

    assert_like_eager(scenario)


def from_numpy(array):
    return tg.from_numpy(array), array


def to_numpy(array):
    tensor = tg.tensor(array) * 2
    return tensor, tensor.numpy()


def as_array(array):
    tensor = tg.tensor(array) * 2
    return tensor, np.asarray(tensor)


@pytest.mark.parametrize("share", [from_numpy, to_numpy, as_array])
@pytest.mark.parametrize("shared_inside", [False, True])
def test_a_numpy_array_changed_or_read_between_two_ops(share, shared_inside, width):
    def scenario(jit):
        outside = share(np.ones((width, width), np.float32))

        @jit
        def function(number):
            x, array = share(np.ones((width, width), np.float32)) if shared_inside else outside
            first = x * 2
            array += number
            second = x[1:].sum(0) + first
            array[0] = -number
            x[1:].add_(second[1:] / width)
            seen = array.copy()
            x.copy_(first)
            return first, second, seen, array.copy()

        for number in range(4):
            yield function(number)

    assert_like_eager(scenario)


def test_two_tensors_over_one_numpy_array(width):
    def scenario(jit):
        array = np.ones((width, width), np.float32)
        a, b = tg.from_numpy(array), tg.from_numpy(array)
        function = jit(lambda: (b + 1, a.mul_(2) + 0, b + 1))
        for _ in range(3):
            yield function(), array

    assert_like_eager(scenario)


def test_a_numpy_buffer_refilled_after_it_was_copied(width):
    def scenario(jit):
        buffer = np.zeros((width, width), np.float32)

        @jit
        def function(start):
            total = tg.zeros(width, width)
            for number in range(start, start + 3):
                buffer[:] = number
                total = total * 0.5 + tg.tensor(buffer) + buffer
            return total

        for start in range(3):
            yield function(start)

    assert_like_eager(scenario)


@pytest.mark.parametrize("columns", [1, 20_000])
@pytest.mark.parametrize("first", [(0, 8), (0, 2), (3, 3)])
def test_slices_that_overlap_on_some_calls_only(first, columns):
    def scenario(jit):
        @jit
        def shift(a, i, j):
            a[i : i + 4] = a[j : j + 4] * 2

        for i, j in [first, first, (8, 0), (0, 4), (1, 0), (0, 1), (5, 5), (4, 7), (8, 1), (3, 2)]:
            a = tg.randn(12, columns)
            shift(a, i, j)
            yield a

    assert_like_eager(scenario, tolerance=0)


@pytest.mark.parametrize("computed", [False, True], ids=["given", "computed in the step"])
def test_a_label_out_of_range_on_the_fiftieth_call(computed, width):
    def scenario(jit):
        trainer = Trainer(width, momentum=0.5, lr=0.01)
        step = jit(lambda x, y: trainer.step(x, y * 1 if computed else y))
        for _ in range(49):
            step(*trainer.batch())
        x, y = trainer.batch()
        y[3] = 5
        before = snapshot(trainer.state())
        with pytest.raises(IndexError, match="5"):
            step(x, y)
        assert_same(snapshot(trainer.state()), before, tolerance=0)
        yield step(*trainer.batch()), trainer.state()

    assert_like_eager(scenario)


@pytest.mark.parametrize(
    "fault",
    [
        lambda x, bad: x[bad],
        lambda x, bad: x.index_add_(0, bad, x[:2] * 2),
        lambda x, bad: F.embedding(bad, x),
        lambda x, bad: F.one_hot(bad, 3),
        lambda x, bad: bad // (bad - bad),
    ],
)
def test_an_error_that_depends_on_values_is_raised_at_its_op(fault, width):
    def scenario(jit):
        @jit
        def function(x):
            x += 1
            try:
                fault(x, tg.arange(2) * width)  # Its result would be dead.
            except (IndexError, ZeroDivisionError) as error:
                return str(error), x * 2
            raise AssertionError("nothing was raised")

        for _ in range(3):
            yield function(tg.randn(width, width))

    assert_like_eager(scenario)
