"""Learning-rate schedules against PyTorch."""

import inspect

import numpy as np
import pytest
import torch

import tinygrad_like as tg
from optim.optim_schedules import SCHEDULES, SEQUENCES, follow, settings, two_groups

ALL = SCHEDULES | SEQUENCES


def assert_same(run):
    ours, theirs = (run(lib, lib.optim.lr_scheduler) for lib in (tg, torch))
    np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize("optimizer_name", ["SGD", "Adam"])
@pytest.mark.parametrize("make", ALL.values(), ids=ALL)
def test_rates_and_momenta(make, optimizer_name):
    def run(lib, s):
        optimizer = two_groups(lib, optimizer_name)
        return follow(optimizer, [make(s, optimizer)])

    assert_same(run)


@pytest.mark.parametrize("make", SCHEDULES.values(), ids=SCHEDULES)
def test_with_a_second_scheduler_and_a_rate_set_by_hand(make):
    def run(lib, s):
        optimizer = two_groups(lib)
        schedulers = [make(s, optimizer), s.ExponentialLR(optimizer, 0.95)]
        history = follow(optimizer, schedulers, 5)
        optimizer.param_groups[0]["lr"] = 0.7
        return history + follow(optimizer, schedulers, 12)

    assert_same(run)


@pytest.mark.parametrize("last_epoch", [1, 3, 5])
@pytest.mark.parametrize("make", SCHEDULES.values(), ids=SCHEDULES)
def test_resuming_by_last_epoch(make, last_epoch):
    def run(lib, s):
        optimizer = two_groups(lib)
        follow(optimizer, [make(s, optimizer)], last_epoch)
        return follow(optimizer, [make(s, optimizer, last_epoch=last_epoch)], 12)

    assert_same(run)


@pytest.mark.filterwarnings("ignore:The epoch parameter")
@pytest.mark.parametrize("make", SCHEDULES.values(), ids=SCHEDULES)
def test_stepping_to_given_epochs(make):
    def run(lib, s):
        optimizer = two_groups(lib)
        scheduler, history = make(s, optimizer), []
        optimizer.step()
        for epoch in (2, 0, 8.25, 9, 22.5):
            scheduler.step(epoch)
            history.append(settings(optimizer))
        return history

    assert_same(run)


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("threshold_mode", ["rel", "abs"])
@pytest.mark.parametrize("options", [{}, {"cooldown": 2, "min_lr": [0.01, 0.2]}, {"eps": 0.02}])
def test_plateau(mode, threshold_mode, options):
    def run(lib, s):
        optimizer = two_groups(lib)
        scheduler = s.ReduceLROnPlateau(optimizer, mode, 0.6, 1, 0.1, threshold_mode, **options)
        history = []
        # Below zero, PyTorch's relative threshold counts a worse metric as better.
        for metric in abs(np.random.default_rng(1).normal(size=60).cumsum() + 2):
            scheduler.step(metric)
            history.append(scheduler.get_last_lr())
        return history

    assert_same(run)


@pytest.mark.parametrize("name", tg.optim.lr_scheduler.__all__)
def test_arguments_have_the_same_positions_and_defaults(name):
    def arguments(lib):
        signature = inspect.signature(getattr(lib.optim.lr_scheduler, name))
        return [(key, argument.default) for key, argument in signature.parameters.items()]

    assert arguments(tg) == arguments(torch)


PLATEAU = {"plateau": lambda s, o: s.ReduceLROnPlateau(o)}


@pytest.mark.parametrize("make", (ALL | PLATEAU).values(), ids=ALL | PLATEAU)
def test_state_dicts_have_the_same_public_keys(make):
    def keys(lib):
        optimizer = two_groups(lib)
        saved = make(lib.optim.lr_scheduler, optimizer).state_dict()
        group = optimizer.param_groups[0].keys() - {"differentiable"}
        return {key for key in saved if not key.startswith("_")}, group

    assert keys(tg) == keys(torch)
