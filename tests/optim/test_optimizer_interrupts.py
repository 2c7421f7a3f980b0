"""Ctrl-C leaves all parameters and all state as before the step, or all as after it."""

import functools
import itertools
import signal
import sys

import pytest

import tinygrad_like as tg
from optim.optim_problem import make_params, plain, take_step
from optim.optim_schedules import SCHEDULES, SEQUENCES, Decay, two_groups
from tinygrad_like import optim

MAKERS = {
    "SGD": lambda params: optim.SGD([{"params": p} for p in params], lr=0.1, momentum=0.9),
    "Adam": lambda params: optim.Adam([{"params": p} for p in params]),
    "Muon": lambda params: optim.Muon([{"params": p} for p in params], ns_steps=1),
    "LBFGS": lambda params: optim.LBFGS(params, max_iter=2, max_eval=5),
    "LBFGS with a search": lambda params: optim.LBFGS(
        params, max_iter=2, max_eval=5, line_search_fn="strong_wolfe"
    ),
}


def interrupted_at_line(count, function, *arguments):
    """Raise KeyboardInterrupt at the `count`th line of optim or amp; False if there are fewer."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not frame.f_globals.get("__name__", "").startswith(
            ("tinygrad_like.optim", "tinygrad_like.amp")
        ):
            return None
        if event == "line" and next(lines) == count:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        # Unlike a signal, a tracer can fire as a `with` block exits, and so strand the grad mode.
        with tg.enable_grad():
            function(*arguments)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.parametrize("earlier_steps", [0, 1])
@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_an_interrupt_at_any_line_applies_all_of_the_step_or_none(make, earlier_steps):
    def outcome(last_step):
        """The parameters after `last_step`, and everything after one further step."""
        params = make_params(tg, [(3, 2), (2, 4)])
        optimizer = make(params)
        for _ in range(earlier_steps):
            take_step(optimizer, params)
        stopped = last_step(take_step, optimizer, params, 1)
        reached = plain(params)
        take_step(optimizer, params, 2)
        return stopped, [reached, plain(params), plain(optimizer.state_dict())]

    _, none = outcome(lambda *call: None)
    _, whole = outcome(lambda step, *arguments: step(*arguments))
    assert none != whole
    for line in itertools.count():
        stopped, got = outcome(lambda *call, line=line: interrupted_at_line(line, *call))
        assert got in (none, whole), f"at line {line}"
        if not stopped:
            break
    assert line > 10


def assert_all_or_nothing(prepare):
    """`prepare()` gives the objects whose state to watch, and the call to interrupt."""

    def outcome(run):
        watched, call = prepare()
        return run(call), plain([each.state_dict() for each in watched])

    _, none = outcome(lambda call: None)
    _, whole = outcome(lambda call: call())
    assert none != whole
    for line in itertools.count():
        stopped, got = outcome(functools.partial(interrupted_at_line, line))
        assert got in (none, whole), f"at line {line}"
        if not stopped:
            break
    assert line > 3


@pytest.mark.parametrize("name", ["Adam", "LBFGS"])
def test_an_interrupt_at_any_line_loads_all_of_an_optimizer_or_none(name):
    params = make_params(tg, [(3, 2), (2,)])
    trained = MAKERS[name](params)
    take_step(trained, params)
    trained.param_groups[0]["lr"] = 0.5

    def prepare():
        optimizer = MAKERS[name](params)
        return [optimizer], lambda: optimizer.load_state_dict(trained.state_dict())

    assert_all_or_nothing(prepare)


SCHEDULERS = {
    "one cycle": SCHEDULES["one cycle"],
    "sequence": SEQUENCES["warm_up_then_restarts"],
    "lambda": lambda s, o: s.LambdaLR(o, Decay(0.9)),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, patience=0),
}


@pytest.mark.parametrize("action", ["load", "step"])
@pytest.mark.parametrize("name", SCHEDULERS)
def test_an_interrupt_at_any_line_changes_all_of_a_schedule_or_none(name, action):
    def after(steps):
        scheduler = SCHEDULERS[name](optim.lr_scheduler, two_groups(tg))
        step = functools.partial(scheduler.step, 1.0) if name == "plateau" else scheduler.step
        for _ in range(steps):
            step()
        return scheduler, step

    saved = after(5)[0].state_dict()
    if name == "lambda":
        saved["lr_lambdas"] = [{"rate": 0.5}] * 2

    def prepare():
        scheduler, step = after(2)
        call = step if action == "step" else lambda: scheduler.load_state_dict(saved)
        return [scheduler, scheduler.optimizer], call

    assert_all_or_nothing(prepare)


def test_an_interrupt_at_any_line_loads_all_of_a_scaler_or_none():
    saved = tg.amp.GradScaler("cpu", 4.0, 3.0, 0.25, 7).state_dict()

    def prepare():
        scaler = tg.amp.GradScaler("cpu")
        return [scaler], lambda: scaler.load_state_dict(saved)

    assert_all_or_nothing(prepare)


def test_a_subclass_that_refuses_a_loaded_state_keeps_its_own():
    class Picky(optim.SGD):
        def __setstate__(self, state):
            super().__setstate__(state)
            raise ValueError("not this one")

    optimizer = Picky([tg.ones(1)], lr=0.5)
    with pytest.raises(ValueError, match="not this one"):
        optimizer.load_state_dict(optim.SGD([tg.ones(1)]).state_dict())
    assert optimizer.param_groups[0]["lr"] == 0.5


@pytest.mark.parametrize("name", ["SGD", "Adam", "Muon"])
def test_a_real_signal_never_splits_a_step(name):
    params = [tg.ones(64, 64, requires_grad=True) for _ in range(6)]
    for p in params:
        p.grad = tg.ones(64, 64)
    optimizer = MAKERS[name](params)
    optimizer.step()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for attempt in range(20):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.001 + 0.00013 * attempt)
                while True:
                    optimizer.step()
            assert tg.is_grad_enabled()
            first, *others = [plain([p, optimizer.state[p]]) for p in params]
            assert all(other == first for other in others)
    finally:
        signal.signal(signal.SIGALRM, previous)
