"""The benchmark's contestants do the same work: ours agrees with NumPy's hand-derived steps."""

import math
import sys
from pathlib import Path

import pytest

import tinygrad_like as tg

sys.path.insert(0, str(Path(__file__).parent.parent))

from benchmarks import contestants, targets
from benchmarks.jobs import agree, first_losses
from benchmarks.report import ratio_cells
from benchmarks.workloads import MODELS, Add, matmuls, model_named


def ours_and_numpys(workload):
    names = (contestants.OURS, "numpy")
    return [contestants.load(name, tg.get_num_threads()).job(workload) for name in names]


@pytest.mark.parametrize("seed", [None, 1], ids=["standard", "odd"])
@pytest.mark.parametrize("name", MODELS)
def test_losses_agree_with_numpy(name, seed):
    # Large sizes shrink, so that the whole file takes seconds.
    model = model_named(name, seed).resized(lambda size: size if size < 48 else size // 4)
    ours, numpys = map(first_losses, ours_and_numpys(model))
    assert agree(ours, numpys), (ours, numpys)
    # The last batch is the first again: a step that updated nothing would not have agreed.
    assert not agree([*numpys[:-1], numpys[0]], numpys)


@pytest.mark.parametrize("workload", [Add(), *matmuls([37], seed=1)], ids=str)
def test_single_ops_agree_with_numpy(workload):
    ours, numpys = ours_and_numpys(workload)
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
