import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tan_pipelines import TanClassifier
from tests.support import assert_close, chained, churn


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([TanClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_searches_and_cross_validation():
    frame = churn().to_pandas()
    label = frame.pop("churned")
    search = GridSearchCV(
        TanClassifier(), {"kind": ["nb", "tan"]}, scoring="neg_log_loss", cv=3
    ).fit(frame, label)
    assert search.best_params_ == {"kind": "tan"} and set(search.predict(frame)) == {"yes", "no"}
    scaled = make_pipeline(StandardScaler(), TanClassifier(bins=4))
    assert (
        cross_val_score(
            scaled, frame[["tenure", "spend"]].to_numpy(), label, scoring="roc_auc", cv=3
        ).min()
        > 0.65
    )


def test_partial_fit_equals_one_fit():
    X, y = chained().drop("y"), chained()["y"].to_numpy()
    pieces = TanClassifier()
    for rows in np.array_split(np.argsort(y == "c2", kind="stable"), 4):
        pieces.partial_fit(X[rows], y[rows], classes=["c0", "c1", "c2"])
    assert_close(pieces.predict_proba(X), TanClassifier().fit(X, y).predict_proba(X))


def test_log_probabilities_decisions_and_importances():
    frame = churn().select("tenure", "spend", "churned").to_pandas()
    label = frame.pop("churned")
    frame.insert(0, "noise", np.random.default_rng(1).integers(0, 4, len(frame)))
    frame["empty"] = None
    fitted = TanClassifier().fit(frame, label)
    no, yes = fitted.predict_proba(frame).T
    assert_close(np.exp(fitted.predict_log_proba(frame))[:, 1], yes)
    assert_close(fitted.decision_function(frame), np.log(yes / no))
    shares = dict(zip(frame.columns, fitted.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["tenure"] > 5 * shares["noise"] and shares["empty"] == 0
    assert not hasattr(TanClassifier(), "feature_importances_")


def test_labels_that_tan_would_merge_each_keep_their_probability():
    for labels in (["a", "A", " a"], ["1", "1.0", "True"]):
        model = TanClassifier().fit([[0], [1], [2]] * 20, labels * 20)
        assert model.predict([[0], [1], [2]]).tolist() == labels
        assert model.predict_proba([[0]]).min() > 0
