"""The jit with itself and with the rest of autograd."""

import io

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from jit.comparing import Trainer, assert_like_eager, eager
from tinygrad_like import _C


def test_nested_calls_count_for_the_outermost(width):
    def scenario(jit):
        trainer = Trainer(width)
        trainer.model = jit(trainer.model)
        step = jit(trainer.step)
        for _ in range(3):
            yield step(*trainer.batch()), trainer.state()
        yield trainer.model(trainer.batch()[0])

    inner, outer = assert_like_eager(scenario)
    assert (inner.hits, inner.misses, outer.hits, outer.misses) == (0, 1, 2, 1)


def test_recursion_and_an_exception_in_an_inner_call(width):
    def scenario(jit):
        @jit
        def descend(x, depth):
            x += 1
            if not depth:
                raise LookupError
            try:
                return descend(x, depth - 1).sin()
            except LookupError:
                return x * 2

        for depth in (3, 3, 1, 5):
            yield descend(tg.randn(width, width), depth)

    assert_like_eager(scenario)


def test_runaway_recursion_raises_and_leaves_eager_mode_intact():
    function = tg.jit(lambda x: function(x + 1))
    with pytest.raises(RecursionError):
        function(tg.ones(1))
    later = tg.jit(lambda x: x + 1)
    assert later(tg.ones(1)).item() == 2 and later.misses == 1


def test_backward_outside_after_several_calls(width):
    def scenario(jit):
        trainer = Trainer(width, dropout=0.2)
        loss_of = jit(lambda x, y: F.cross_entropy(trainer.model(x), y))
        for _ in range(3):
            trainer.optimizer.zero_grad()
            sum(loss_of(*trainer.batch()) for _ in range(3)).backward()
            trainer.optimizer.step()
            yield trainer.state()

    assert_like_eager(scenario)


def test_backward_inside_of_a_graph_from_outside(width):
    def scenario(jit):
        trainer = Trainer(width)
        backward = jit(lambda loss: loss.backward())
        for _ in range(3):  # The gradients accumulate.
            backward(trainer.model(trainer.batch()[0]).square().mean())
            yield [parameter.grad for parameter in trainer.model.parameters()]

    assert_like_eager(scenario)


@pytest.mark.parametrize("whole", [False, True], ids=["forward only", "whole step"])
def test_a_gradient_penalty(whole, width):
    def scenario(jit):
        trainer = Trainer(width)
        model = trainer.model if whole else jit(trainer.model)

        def penalize(x):
            (slope,) = tg.autograd.grad(model(x).sum(), x, create_graph=True)
            return tg.autograd.grad(slope.square().mean(), model[0].weight)

        function = jit(penalize) if whole else penalize
        for _ in range(3):
            yield function(trainer.batch()[0].requires_grad_())

    assert_like_eager(scenario)


def test_hooks_and_custom_functions_that_read_values(width):
    class ThroughNumPy(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return tg.from_numpy(x.detach().numpy() * 2)

        @staticmethod
        def backward(ctx, grad):
            return tg.from_numpy(grad.numpy() * 2)

    def scenario(jit):
        weight, seen = tg.randn(width, width, requires_grad=True), []
        weight.register_hook(jit(lambda grad: grad / 2))

        @jit
        def function(x):
            hidden = x @ weight / width
            hidden.register_hook(lambda grad: seen.append(grad.mean().item()))
            ThroughNumPy.apply(hidden.tanh()).sin().sum().backward()

        for _ in range(3):
            function(tg.randn(width, width))
            yield weight.grad, seen

    assert_like_eager(scenario)


def test_overwriting_a_saved_value_raises():
    @tg.jit
    def function(x):
        y = x.sigmoid()
        y.data.zero_()
        y.sum().backward()

    with pytest.raises(RuntimeError, match=r"in.place"):
        function(tg.ones(3, requires_grad=True))


def test_the_grad_mode_of_the_caller_holds():
    function, x = tg.jit(lambda x: x * 2), tg.ones(2, requires_grad=True)
    with tg.no_grad():
        assert not function(x).requires_grad
    assert function(x).requires_grad


def test_saving_pending_tensors(width):
    def scenario(jit):
        trainer = Trainer(width)

        @jit
        def step_and_save(x, y):
            file = io.BytesIO()
            trainer.step(x, y)
            tg.save(trainer.model.state_dict(), file)
            trainer.step(x, y)
            return file.getvalue()

        for _ in range(3):
            yield tg.load(io.BytesIO(step_and_save(*trainer.batch())))

    assert_like_eager(scenario)


def test_an_optimizer_that_calls_back(width):
    def scenario(jit):
        x, y = tg.randn(2, width, width, dtype=tg.float64)
        weight = tg.zeros(width, width, dtype=tg.float64, requires_grad=True)
        optimizer = tg.optim.LBFGS([weight], max_iter=3)

        def closure():
            optimizer.zero_grad()
            loss = F.mse_loss(x @ weight, y)
            loss.backward()
            return loss

        step = jit(lambda: optimizer.step(closure))
        for _ in range(2):
            yield step(), weight

    assert_like_eager(scenario, tolerance=1e-9)


@pytest.mark.parametrize("wrap", [eager, tg.jit])
def test_a_formula_cannot_compute_with_a_value_from_its_last_run(wrap):
    class Remembering(tg.optim.Optimizer):
        last = None

        def formula(self, param, grad, state, group):
            if self.last is not None:
                self.half_of_last = self.last * 0.5
            self.last = grad
            return param - grad

    params = [tg.ones(3, requires_grad=True) for _ in range(2)]
    sum(params).sum().backward()
    optimizer = Remembering([{"params": [param]} for param in params], {})
    with pytest.raises(ValueError, match="a value from another call"):
        wrap(optimizer.step)()
    assert [param.tolist() for param in params] == [[1, 1, 1]] * 2


def test_the_queue_runs_when_asked_to():
    def function(x):
        y = x + 1
        _C.run_jit_queue()
        return y * 2

    jitted = tg.jit(function)
    assert jitted(tg.ones(2)).tolist() == function(tg.ones(2)).tolist() == [4, 4]
    assert jitted.plan().count("the queue ran here") == 1


def test_more_ops_than_the_queue_holds():
    def scenario(jit):
        @jit
        def function(x):
            y = x
            for _ in range(40_000):
                y = y * 0.9999 + 1e-4
            return y, tg.autograd.grad(y.sum(), x)

        for _ in range(2):
            yield function(tg.randn(3, dtype=tg.float64, requires_grad=True))

    (function,) = assert_like_eager(scenario, tolerance=1e-9)
    assert function.hits + function.misses > 2
