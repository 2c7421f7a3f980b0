"""Learning-rate schedules: known values, resuming and bad input."""

import io
import math

import pytest

import tinygrad_like as tg
from optim.optim_problem import VERSION_1
from optim.optim_schedules import SCHEDULES, SEQUENCES, Decay, follow, settings, two_groups
from tinygrad_like.optim import lr_scheduler as s

ALL = SCHEDULES | SEQUENCES


def rates(make, steps):
    """The first group's rate at each epoch, as a multiple of its initial 0.1."""
    optimizer = two_groups(tg)
    return [10 * groups[0][0] for groups in follow(optimizer, [make(optimizer)], steps - 1)]


def through_a_file(value):
    file = io.BytesIO()
    tg.save(value, file)
    return tg.load(io.BytesIO(file.getvalue()))


def nested_sequence(o):
    inner = s.SequentialLR(o, [s.ConstantLR(o, 0.25), s.ExponentialLR(o, 0.5)], [1])
    return s.SequentialLR(o, [s.ConstantLR(o, 0.1), inner], [2])


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda o: s.StepLR(o, 2, 0.5), [1, 1, 0.5, 0.5, 0.25]),
        (lambda o: s.MultiStepLR(o, [1, 3, 3], 0.5), [1, 0.5, 0.5, 0.125, 0.125]),
        (lambda o: s.ExponentialLR(o, 0.5), [1, 0.5, 0.25]),
        (lambda o: s.ExponentialLR(o, 0), [1, 0, 0]),
        (lambda o: s.ConstantLR(o, 0, 2), [0, 0, 1, 1]),
        (lambda o: s.LinearLR(o, 0, 1, 4), [0, 0.25, 0.5, 0.75, 1, 1]),
        (lambda o: s.LinearLR(o, 0.1, total_iters=0), [1, 1]),
        (lambda o: s.PolynomialLR(o, 2, 2), [1, 0.25, 0, 0]),
        (lambda o: s.CosineAnnealingLR(o, 3), [1, 0.75, 0.25, 0, 0.25, 0.75, 1]),
        (lambda o: s.CosineAnnealingWarmRestarts(o, 1, 3), [1, 1, 0.75, 0.25, 1]),
        (lambda o: s.LambdaLR(o, lambda epoch: epoch), [0, 1, 2]),
        (lambda o: s.OneCycleLR(o, 0.1, 5, pct_start=0.6), [0.04, 0.52, 1, 0.500002, 4e-6]),
        (lambda o: s.OneCycleLR(o, 0.1, 2, pct_start=0.5), [1, 4e-6]),
        (nested_sequence, [0.1, 0.1, 0.25, 1, 0.5]),
    ],
)
def test_known_rates(make, expected):
    assert rates(make, len(expected)) == pytest.approx(expected, abs=1e-12)


ORDERS = [
    "make optimizer schedulers",
    "make schedulers optimizer",
    "optimizer make schedulers",
    "make schedulers",
]


def resumed(order, saved, makers, name="SGD"):
    """A new optimizer and schedulers, made and loaded from `saved` in the given order."""
    optimizer, schedulers = two_groups(tg, name), []
    for action in order.split():
        if action == "make":
            schedulers = [make(s, optimizer) for make in makers]
        elif action == "optimizer":
            optimizer.load_state_dict(saved[0])
        else:  # Last first, so that the one that set the rates last is not the last to load.
            for scheduler, state in reversed(list(zip(schedulers, saved[1:], strict=True))):
                scheduler.load_state_dict(state)
    return optimizer, schedulers


def one_cycle_in_a_sequence(s, o):
    return s.SequentialLR(o, [s.ConstantLR(o), s.OneCycleLR(o, 0.5, 30)], [5])


@pytest.mark.parametrize("stop", [0, 4, 7, 13])
@pytest.mark.parametrize("is_old", [False, True], ids=["new", "version 1"])
@pytest.mark.parametrize("make", [*ALL.values(), one_cycle_in_a_sequence], ids=[*ALL, "mixed"])
def test_resuming_is_exact_in_any_order(make, is_old, stop):
    optimizer = two_groups(tg, "Adam")
    scheduler = make(s, optimizer)
    follow(optimizer, [scheduler], stop)
    saved = through_a_file([optimizer.state_dict(), scheduler.state_dict()])
    for state in [saved[1], *saved[1].get("_schedulers", [])] if is_old else []:
        del state["_groups"]
    expected = follow(optimizer, [scheduler], 10)
    for order in ORDERS:
        assert follow(*resumed(order, saved, [make], "Adam"), 10) == expected, order


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", ["multi-step", "one cycle", "warm_up_then_cosine"])
def test_a_version_1_file_resumes_in_any_order(name, order):
    optimizer = two_groups(tg)
    expected = follow(optimizer, [ALL[name](s, optimizer)], 17)[7:]
    saved = tg.load(VERSION_1)["schedules"][name]
    assert follow(*resumed(order, saved, [ALL[name]]), 10) == expected


@pytest.mark.parametrize(
    ("order", "is_old"), [(order, False) for order in ORDERS] + [(o, True) for o in ORDERS[:3]]
)
def test_two_schedulers_and_a_rate_set_by_hand_resume(order, is_old):
    makers = [ALL["linear"], ALL["exponential"]]
    optimizer, schedulers = resumed("make", None, makers)
    follow(optimizer, schedulers, 3)
    optimizer.param_groups[0]["lr"] = 0.7
    saved = through_a_file([each.state_dict() for each in (optimizer, *schedulers)])
    for state in saved[1:] if is_old else []:
        del state["_groups"]
    runs = [resumed(order, saved, makers), (optimizer, schedulers)]
    for _, each in runs:
        for scheduler in each:
            scheduler.step()
    assert follow(*runs[0], 5) == follow(*runs[1], 5)


def test_a_rate_set_by_hand_after_loading_the_optimizer_stays():
    optimizer, (scheduler,) = resumed("make", None, [ALL["step"]])
    follow(optimizer, [scheduler], 4)
    optimizer.load_state_dict(optimizer.state_dict())
    saved = scheduler.state_dict()
    optimizer.param_groups[0]["lr"] = 0.7
    scheduler.load_state_dict(saved)
    assert optimizer.param_groups[0]["lr"] == 0.7


def test_a_resumed_run_goes_back_by_the_scheduler_alone():
    saved = tg.load(VERSION_1)["schedules"]["multi-step"]
    optimizer, (scheduler,) = resumed(ORDERS[0], saved, [ALL["multi-step"]])
    expected = follow(optimizer, [scheduler], 5)
    scheduler.load_state_dict(saved[1])
    assert follow(optimizer, [scheduler], 5) == expected


@pytest.mark.parametrize("order", ORDERS)
def test_plateau_resumes_at_the_rate_that_it_had_cut_to(order):
    makers = [lambda s, o: s.ReduceLROnPlateau(o, factor=0.5, patience=0)]
    optimizer, (scheduler,) = resumed("make", None, makers)
    for _ in range(3):
        scheduler.step(1.0)
    saved = through_a_file([optimizer.state_dict(), scheduler.state_dict()])
    assert settings(resumed(order, saved, makers)[0]) == [[0.025, 0], [0.075, 0]]


@pytest.mark.parametrize("make", ALL.values(), ids=ALL)
def test_jumping_to_an_epoch_equals_stepping_there(make):
    stepped, jumped = two_groups(tg), two_groups(tg)
    history = follow(stepped, [make(s, stepped)])
    scheduler = make(s, jumped)
    for epoch in (17, 3, 9):
        scheduler.step(epoch)
        assert settings(jumped)[1] == pytest.approx(history[epoch][1], abs=1e-12)


def test_a_callable_object_gets_its_attributes_back():
    saved = s.LambdaLR(two_groups(tg), Decay(0.5)).state_dict()
    decay = Decay(0.9)
    s.LambdaLR(two_groups(tg), decay).load_state_dict(saved)
    assert decay.rate == 0.5


def test_a_subclass_needs_only_get_lr():
    class InverseRoot(s._LRScheduler):
        def get_lr(self):
            return [base / math.sqrt(1 + self.last_epoch) for base in self.base_lrs]

    assert rates(InverseRoot, 4)[3] == pytest.approx(0.5)


def test_plateau_waits_cools_down_and_stops_at_the_floor():
    optimizer = two_groups(tg)
    scheduler = s.ReduceLROnPlateau(optimizer, factor=0.5, patience=1, cooldown=1, min_lr=0.03)
    seen = []
    for metric in [3, tg.tensor(2.0), 2, math.nan, 2, 2, 2, 1]:
        scheduler.step(metric)
        seen.append(scheduler.get_last_lr()[0])
        scheduler.load_state_dict(through_a_file(scheduler.state_dict()))
    assert seen == [0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.03, 0.03]


@pytest.mark.parametrize("level", [-1.0, 0.0, 1.0])
@pytest.mark.parametrize(("mode", "sign"), [("min", -1), ("max", 1)])
@pytest.mark.parametrize(("gain", "expected"), [(0, 0.001), (-1e-5, 0.001), (1e-3, 0.1)])
def test_plateau_judges_a_metric_of_either_sign(level, mode, sign, gain, expected):
    scheduler = s.ReduceLROnPlateau(two_groups(tg), mode, patience=1)
    for epoch in range(6):
        scheduler.step(level + sign * gain * epoch)
    assert scheduler.get_last_lr()[0] == pytest.approx(expected)


def test_one_cycle_refuses_a_step_past_its_end_and_stays_there():
    optimizer = two_groups(tg)
    scheduler = s.OneCycleLR(optimizer, 0.1, 10)
    last = follow(optimizer, [scheduler], 10)[-1]
    with pytest.raises(ValueError, match="total_steps is 10"):
        scheduler.step()
    assert (scheduler.last_epoch, settings(optimizer)) == (10, last)


def test_state_of_another_kind_is_refused_and_nothing_changes():
    optimizer = two_groups(tg)
    scheduler = SEQUENCES["warm_up_then_cosine"](s, optimizer)
    saved = through_a_file(scheduler.state_dict())
    follow(optimizer, [scheduler], 2)
    before = through_a_file(scheduler.state_dict())
    saved["_schedulers"][2] = s.StepLR(two_groups(tg), 1).state_dict()
    with pytest.raises(ValueError, match=r"CosineAnnealingLR: .* lacks \['T_max'"):
        scheduler.load_state_dict(saved)
    assert scheduler.state_dict() == before


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda o: s.StepLR("optimizer", 1), TypeError, "needs an Optimizer, got str"),
        (lambda o: s.StepLR(o, 0), ValueError, "step_size"),
        (lambda o: s.StepLR(o, 1, last_epoch=3), KeyError, "load its state_dict first"),
        (lambda o: s.ExponentialLR(o, -1), ValueError, "gamma"),
        (lambda o: s.ConstantLR(o, 2), ValueError, "factor"),
        (lambda o: s.LinearLR(o, end_factor=2), ValueError, "end_factor"),
        (lambda o: s.CosineAnnealingLR(o, 0), ValueError, "T_max"),
        (lambda o: s.CosineAnnealingWarmRestarts(o, 2, 1.5), ValueError, "T_mult"),
        (lambda o: s.LambdaLR(o, [abs]), ValueError, "1 values for 2 parameter groups"),
        (lambda o: s.LambdaLR(o, 0.5), TypeError, "function"),
        (lambda o: s.OneCycleLR(o, 0.1, epochs=2), ValueError, "steps_per_epoch"),
        (lambda o: s.OneCycleLR(o, 0.1, 9, anneal_strategy="x"), ValueError, "anneal_strategy"),
        (lambda o: s.OneCycleLR(o, 0.1, 9, max_momentum=[1]), ValueError, "max_momentum"),
        (lambda o: s.OneCycleLR(o, 0.1, 9, last_epoch=3), KeyError, "load its state_dict"),
        (lambda o: s.OneCycleLR(two_groups(tg, "Adagrad"), 1, 9), ValueError, "cycle_momentum"),
        (lambda o: s.ReduceLROnPlateau(o, factor=1), ValueError, "factor"),
        (lambda o: s.ReduceLROnPlateau(o, mode="low"), ValueError, "mode"),
        (lambda o: s.SequentialLR(o, [], []), ValueError, "milestone"),
        (lambda o: s.SequentialLR(o, [s.ReduceLROnPlateau(o)], []), ValueError, "metric"),
        (lambda o: s.SequentialLR(o, [s.LinearLR(two_groups(tg))], []), ValueError, "this optim"),
    ],
)
def test_bad_input_leaves_the_optimizer_alone(make, error, message):
    optimizer = two_groups(tg)
    with pytest.raises(error, match=message):
        make(optimizer)
    assert optimizer.state_dict() == two_groups(tg).state_dict()


def with_rate(lr, groups=1):
    return tg.optim.SGD([{"params": [tg.zeros(1, requires_grad=True)]} for _ in range(groups)], lr)


@pytest.mark.parametrize(
    "make", [lambda o: s.StepLR(o, 2), lambda o: s.OneCycleLR(o, 1, 9), nested_sequence]
)
def test_a_tensor_lr_follows_its_schedule(make):
    lr = tg.tensor(0.5)
    optimizer, plain = with_rate(lr, 2), with_rate(0.5, 2)
    scheduler, expected = make(optimizer), make(plain)
    for _ in range(5):
        scheduler.step()
        expected.step()
        assert lr.item() == pytest.approx(expected.get_last_lr()[0])
    assert all(group["lr"] is lr for group in optimizer.param_groups)
    resumed = tg.tensor(0.5)
    make(with_rate(resumed, 2)).load_state_dict(through_a_file(scheduler.state_dict()))
    assert resumed == lr


def test_a_tensor_lr_follows_the_first_group_that_has_it():
    lr = tg.tensor(1.0)
    optimizer = with_rate(lr, 2)
    s.LambdaLR(optimizer, [lambda _: 0.5, lambda _: 0.25])
    plateau = s.ReduceLROnPlateau(optimizer, factor=0.5, patience=0)
    plateau.step(1)
    plateau.step(1)
    assert (lr.item(), plateau.get_last_lr()) == (0.25, [0.25, 0.125])


def test_a_failed_step_leaves_a_tensor_lr_alone():
    class Failing(s.ExponentialLR):
        def _advance(self):
            super()._advance()
            if self.last_epoch:
                raise KeyboardInterrupt

    lr = tg.tensor(1.0)
    scheduler = Failing(with_rate(lr), 0.5)
    with pytest.raises(KeyboardInterrupt):
        scheduler.step()
    assert (lr.item(), scheduler.last_epoch) == (1, 0)
