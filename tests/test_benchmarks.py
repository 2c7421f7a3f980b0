"""The benchmark's contestants do the same work: ours agrees with NumPy's hand-derived steps."""

import functools
import math
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import tinygrad_like as tg

sys.path.insert(0, str(Path(__file__).parent.parent))

from benchmarks import contestants, targets, workloads
from benchmarks.jobs import agree, first_losses
from benchmarks.report import ratio_cells
from benchmarks.workloads import MODELS, Add, matmuls, model_named


def job(name, workload):
    return contestants.load(name, tg.get_num_threads()).job(workload)


@functools.cache
def numpys_losses(workload):
    return first_losses(job("numpy", workload))


def shrunk(name, seed):
    # Large sizes shrink, so that the whole file takes seconds.
    return model_named(name, seed).resized(lambda size: size if size < 48 else size // 4)


@pytest.mark.parametrize("seed", [None, 1], ids=["standard", "odd"])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("contestant", contestants.OURS)
def test_losses_agree_with_numpy(contestant, name, seed):
    workload = shrunk(name, seed)
    ours, numpys = first_losses(job(contestant, workload)), numpys_losses(workload)
    assert agree(ours, numpys), (ours, numpys)
    # The last batch is the first again: a step that updated nothing would not have agreed.
    assert not agree([*numpys[:-1], numpys[0]], numpys)


@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize("name", workloads.INFERENCE_MODELS)
@pytest.mark.parametrize("contestant", contestants.OURS)
def test_inference_agrees_with_numpy(contestant, name, batch):
    workload = workloads.Inference(replace(shrunk(name, seed=1), batch=batch))
    ours, numpys = first_losses(job(contestant, workload)), numpys_losses(workload)
    assert agree(ours, numpys), (ours, numpys)


@pytest.mark.parametrize("workload", workloads.CHANGING_SHAPES.values(), ids=str)
def test_changing_shapes_never_hit_and_agree_with_eager(workload):
    contestant = contestants.load(contestants.JIT, tg.get_num_threads())
    losses = first_losses(contestant.job(workload))
    assert agree(losses, first_losses(job(contestants.EAGER, workload)))
    assert contestant.jitted.hits == 0
    assert len(set(workload.shapes())) == len(workload.shapes()) > 2000


@pytest.mark.parametrize("workload", [Add(), *matmuls([37], seed=1)], ids=str)
def test_single_ops_agree_with_numpy(workload):
    ours, numpys = job(contestants.EAGER, workload), job("numpy", workload)
    assert agree([ours(2)], [numpys(2)])


def test_nan_agrees_with_nothing():
    assert not agree([1.0, math.nan], [1.0, math.nan])


def test_every_model_has_a_target():
    assert targets.TRAINING.keys() == MODELS.keys()


def test_verdict_is_against_the_fastest_peer_unless_one_is_named():
    results = {"tg": 2.0, "numpy": 3.0, "torch": 8.0, "jax": "failed"}
    assert ratio_cells(results, targets.Target(2)) == ["1.50x", "2x", "short"]
    assert ratio_cells(results, targets.Target(2, "torch")) == ["4.00x", "2x", "met"]
    assert ratio_cells(results, targets.Target(2, "jax")) == ["", "2x", ""]


def test_eager_and_jit_are_not_each_others_peers_unless_named():
    results = {"tg": 2.0, "jit": 1.0, "numpy": 3.0}
    assert ratio_cells(results, targets.Target(2)) == ["1.50x", "2x", "short"]
    assert ratio_cells(results, targets.Target(2), "jit") == ["3.00x", "2x", "met"]
    assert ratio_cells(results, targets.Target(0.5, "tg"), "jit") == ["2.00x", "0.5x", "met"]
