import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier

from tan_core import metrics
from tests.support import assert_close


def measured(classes, seed, weighted, decimals=2):
    random = np.random.default_rng(seed)
    p = random.dirichlet(np.ones(classes), 3000).round(decimals) + 0.001  # with ties
    p /= p.sum(axis=1, keepdims=True)
    labels = (p.cumsum(axis=1) > random.random((3000, 1))).argmax(axis=1)
    weights = random.random(3000) if weighted else None
    found = metrics.Metrics(classes, 1 if classes == 2 else None)
    for rows in np.array_split(np.arange(3000), 7):
        found.add(
            p[rows].T.copy(),
            p[rows].argmax(axis=1),
            labels[rows],
            weights[rows] if weighted else None,
        )
    return found, p, labels, weights


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 3, 7])
def test_metrics_equal_scikit_learns(classes, weighted):
    found, p, labels, weights = measured(classes, classes, weighted)
    scores, predicted, w = (
        p[:, 1] if classes == 2 else p,
        p.argmax(axis=1),
        {"sample_weight": weights},
    )
    expected = {
        "accuracy": reference.accuracy_score(labels, predicted, **w),
        "f1": reference.f1_score(
            labels, predicted, average="binary" if classes == 2 else "macro", **w
        ),
        "auc": reference.roc_auc_score(labels, scores, multi_class="ovr", **w),
        "log_loss": reference.log_loss(labels, p, **w),
        "brier": reference.brier_score_loss(labels, scores, **w),
    }
    assert_close([found.summary()[name] for name in expected], list(expected.values()))
    assert_close(found.confusion, reference.confusion_matrix(labels, predicted, **w))


def test_calibration_and_thresholds():
    found, p, labels, _ = measured(2, 0, False, 9)
    details = found.details()
    curve = [[each[name] for each in details["calibration"]] for name in ("observed", "predicted")]
    assert_close(curve, calibration_curve(labels, p[:, 1], n_bins=10))
    for row in details["thresholds"]:
        flagged = p[:, 1] > row["threshold"]
        assert_close(
            [row["precision"], row["recall"]],
            [reference.precision_score(labels, flagged), reference.recall_score(labels, flagged)],
        )


def test_auc_stays_close_past_the_memory_bound(monkeypatch):
    monkeypatch.setattr(metrics, "RANKED_SCORES", 512)
    found, p, labels, _ = measured(2, 0, False, 9)
    assert 0 < abs(found.summary()["auc"] - reference.roc_auc_score(labels, p[:, 1])) < 1e-3


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 5])
def test_each_class_and_average_precision_equal_scikit_learns(classes, weighted):
    found, p, labels, weights = measured(classes, 1, weighted)
    expected = reference.precision_recall_fscore_support(
        labels, p.argmax(axis=1), sample_weight=weights
    )
    by_class = found.details()["by_class"]
    names = ("precision", "recall", "f1", "rows")
    assert_close([[each[name] for each in by_class] for name in names], expected)
    precisions = [
        reference.average_precision_score(labels == k, p[:, k], sample_weight=weights)
        for k in ([1] if classes == 2 else range(classes))
    ]
    assert_close(found.summary()["average_precision"], np.mean(precisions))


@pytest.mark.parametrize("classes", [2, 5])
def test_ks_equals_scipys(classes):
    found, p, labels, _ = measured(classes, 2, False)
    gaps = [
        ks_2samp(p[labels == k, k], p[labels != k, k], method="asymp").statistic
        for k in ([1] if classes == 2 else range(classes))
    ]
    assert_close(found.summary()["ks"], np.mean(gaps))


def test_what_one_class_does_not_define_is_none():
    found = metrics.Metrics(2, 1)
    found.add(np.array([[0.9, 0.6], [0.1, 0.4]]), np.zeros(2, int), np.zeros(2, int))
    assert [found.summary()[name] for name in ("auc", "average_precision", "ks")] == [None] * 3
    absent = found.details()["by_class"][1]
    assert absent["precision"] is absent["recall"] is None


def test_the_baseline_is_scikit_learns_dummy():
    labels = np.repeat([0, 1], [892, 21])
    p = DummyClassifier().fit(labels[:, None], labels).predict_proba(labels[:, None])[:, 1]
    expected = {
        "accuracy": 892 / 913,
        "auc": 0.5,
        "average_precision": reference.average_precision_score(labels, p),
        "log_loss": reference.log_loss(labels, p),
        "brier": reference.brier_score_loss(labels, p),
    }
    found = metrics.baseline(np.array([892.0, 21.0]), 1)
    assert_close([found[name] for name in expected], list(expected.values()))
