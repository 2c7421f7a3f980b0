"""The detector flags what is far away, and keeps its promise about false alarms."""

import pickle

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import nn
from tinygrad_like.explain import NoveltyDetector, novelty


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


def test_scores_are_mean_distances_in_standard_deviations(monkeypatch):
    monkeypatch.setattr(novelty, "BLOCK", 128)  # fewer than the inputs
    train, x = np.asarray(tg.randn(41, 3) * tg.tensor([1, 10, 100])), np.asarray(tg.randn(300, 3))
    distances = np.linalg.norm((x[:, None] - train) / train.std(0), axis=2)
    scores = NoveltyDetector(neighbors=3).fit(train, tg.randn(30, 3)).score(x)
    np.testing.assert_allclose(scores, np.sort(distances)[:, :3].mean(1), rtol=1e-3)


@pytest.mark.parametrize(("rate", "held_out"), [(0.05, 19), (0.05, 199), (0.2, 49)])
def test_false_alarms_come_at_the_promised_rate(rate, held_out):
    train, flagged = tg.randn(100, 3), []
    for _ in range(300):
        detector = NoveltyDetector(rate).fit(train, tg.randn(held_out, 3))
        flagged.append(detector.is_novel(tg.randn(200, 3)))
    assert tg.cat(flagged).float().mean().item() == pytest.approx(rate, abs=0.01)


def test_flags_agree_with_p_values():
    detector, x = NoveltyDetector(0.1).fit(tg.randn(500, 2)), 2 * tg.randn(600, 2)
    assert tg.equal(detector.is_novel(x), detector.p_value(x) <= 0.1)
    assert detector.p_value([[1e30, -1e30]]).item() == 1 / 101


def test_units_and_offsets_hide_nothing():
    scale, offset = (tg.tensor(v, dtype=tg.float64) for v in ([1e-9, 1e6, 1], [0, 0, 1.7e9]))
    detector = NoveltyDetector().fit(tg.randn(2000, 3) * scale + offset)
    x = tg.cat([tg.zeros(1, 3), 7 * tg.eye(3)]) * scale + offset
    assert detector.is_novel(x).tolist() == [False, True, True, True]


def test_small_distances_keep_their_digits_between_far_clusters():
    train = tg.cat([tg.randn(500, 2), 1e5 + tg.randn(500, 2, dtype=tg.float64)])
    detector = NoveltyDetector().fit(train)
    assert detector.is_novel([[0, 0], [0, 20], [1e5, 1e5 - 20]]).tolist() == [False, True, True]


@pytest.mark.parametrize("rows", [40, 5000])
def test_one_typo_in_the_training_rows_does_not_blind_its_column(rows):
    train = tg.randn(rows, 3)
    train[3, 0] = 99999
    detector = NoveltyDetector().fit(train, tg.randn(100, 3))
    assert detector.is_novel([[0, 0, 0], [20, 0, 0]]).tolist() == [False, True]


def test_usual_values_in_an_unusual_combination_are_flagged():
    detector = NoveltyDetector().fit(tg.randn(1000, 1) + 0.05 * tg.randn(1000, 2))
    assert detector.is_novel([[0.5, 0.5], [0.5, -0.5]]).tolist() == [False, True]


@pytest.mark.parametrize("constant", [0.0, 0.1])
def test_a_new_value_in_a_constant_column_is_flagged(constant):
    train = tg.cat([tg.randn(500, 1), tg.full((500, 1), constant)], dim=1)
    flags = NoveltyDetector().fit(train).is_novel([[0, constant], [0, constant + 1e-4]])
    assert flags.tolist() == [False, True]


def test_features_decide_what_counts_as_different():
    first_column = nn.Sequential(nn.Dropout(), nn.Linear(2, 1, bias=False))
    first_column[1].weight.data = tg.tensor([[1.0, 0.0]])
    detector = NoveltyDetector(features=first_column).fit(tg.randn(500, 2))
    assert detector.is_novel([[0, 50], [50, 0]]).tolist() == [False, True]
    assert first_column.training


def test_it_keeps_its_own_copy_and_survives_pickling_and_a_failed_fit():
    images, x = tg.rand(200, 1, 4, 4), tg.rand(5, 1, 4, 4)
    detector = NoveltyDetector().fit(images[:150], images[150:])
    scores = detector.score(x)
    images.zero_()
    with pytest.raises(ValueError, match="held-out"):
        detector.fit(images[:10])
    assert tg.equal(pickle.loads(pickle.dumps(detector)).score(x), scores)
    assert detector.is_novel(x[:0]).tolist() == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: NoveltyDetector(5), "between 0 and 1"),
        (lambda x: NoveltyDetector(0.01).fit(x), "at least 99 held-out inputs, and there are 20"),
        (lambda x: NoveltyDetector().fit(x, x), "same as train"),
        (lambda x: NoveltyDetector().fit(x[:3], x), "neighbors=5"),
        (lambda x: NoveltyDetector().fit(x[:, 0]), r"x\[:, None\]"),
        (lambda x: NoveltyDetector().fit(x).score(x[:, :1]), r"shape \(1,\), but each training"),
        (lambda x: NoveltyDetector().fit(x).is_novel([[0, np.nan]]), "missing or infinite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(tg.randn(100, 2))


def test_it_must_be_fitted_first():
    with pytest.raises(RuntimeError, match="call fit"):
        NoveltyDetector().is_novel([[0.0]])


def test_a_frequent_sentinel_does_not_blind_its_column():
    train = tg.randn(500, 3)
    train[:100, 0] = -9999
    detector = NoveltyDetector().fit(train, tg.randn(100, 3))
    assert detector.is_novel([[0, 0, 0], [20, 0, 0]]).tolist() == [False, True]


@pytest.mark.parametrize("dtype", [tg.float32, tg.float16, tg.bfloat16])
def test_rounding_in_a_constant_column_is_not_novel(dtype):
    train, eps = tg.cat([tg.randn(500, 1), tg.ones(500, 1)], 1).to(dtype), tg.finfo(dtype).eps
    train[0, 1] = 1 - eps / 2
    detector = NoveltyDetector().fit(train, tg.cat([tg.randn(100, 1), tg.ones(100, 1)], 1))
    assert detector.is_novel([[0, 1 + eps], [0, 1.1]]).tolist() == [False, True]
