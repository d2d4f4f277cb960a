import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn import svm
from sklearn.linear_model import LogisticRegression

import cvxsvm
from cvxsvm import InputError, audit
from tests.examples import LINE, OVERLAP, blobs, gaussians, textbook_optimum

X, y = gaussians(120, 3, 0.5)
X = X + 3


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("settings", [{"kernel": "linear"}, {"class_weight": {0: 3}}, {"kernel": "poly", "C": 0.3}])
def test_a_converged_svc_is_verified(settings, classes):
    rows, labels = blobs(80, 3, classes)
    result = audit(svm.SVC(tol=1e-9, **settings).fit(rows, labels), rows, labels, tol=1e-5)
    assert result.verdict == "verified" and len(result.tasks) == classes * (classes - 1) // 2


def test_the_gap_is_the_excess_over_the_optimum():
    fit = svm.SVC(kernel="linear", tol=0.8).fit(X, y)
    value = (fit.coef_**2).sum() / 2 + np.maximum(1 - y * fit.decision_function(X), 0).sum()
    result = audit(fit, X, y)
    assert result.gap == approx(1 - textbook_optimum(X @ X.T, y, 1) / value, rel=1e-4)
    assert result.verdict == "failed" and "early stop" in result.causes[0] and "worst rows" in str(result)


def arrays(estimator):
    estimator.fit(X, y)
    return estimator.coef_[0], estimator.intercept_[0]


def exact(C=1):
    return arrays(svm.SVC(kernel="linear", C=C, tol=1e-9))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda: svm.LinearSVC().fit(X, y), "squared hinge"),
        (lambda: arrays(svm.LinearSVC()), "squared hinge"),
        (lambda: svm.LinearSVC(loss="hinge", max_iter=10**6, random_state=0).fit(X, y), "penalises the intercept"),
        (lambda: arrays(LogisticRegression(tol=1e-8)), "logistic"),
        (lambda: (exact()[0], -exact()[1]), "sign is reversed"),
        (lambda: (exact()[0], exact()[1] + 0.5), "b is wrong"),
        (lambda: (-exact()[0], -exact()[1]), "signs are reversed"),
        (lambda: exact(C=0.05), "C ≈ 0.05"),
        (lambda: np.where(y > 0, 0.1, 0.05), "Σλy = 0"),
        (lambda: np.full(len(y), 2.0), "outside [0, C]"),
        (lambda: (np.array([5.0, -3, 1]), 0.3), "No usual cause"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_likely_cause_is_named(model, cause):
    result = audit(model(), X, y)
    assert result.verdict == "failed" and cause in result.causes[0]


def test_a_students_own_answer():
    assert audit(([2 / 3], -1), *OVERLAP).verdict == "verified"
    assert audit([7 / 18, 1, 7 / 18, 0, 0, 1], *OVERLAP).verdict == "verified"
    assert audit({"w": [1], "b": -2}, *LINE, C=np.inf).verdict == "verified"
    assert audit({"w": [2], "b": -4}, *LINE, C=np.inf).gap == approx(0.75)
    assert audit(np.full(4, 1 / 8), cvxsvm.load_problem("xor")).verdict == "verified"


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_our_own_saved_model_with_its_preparation(cli, kernel):
    Path("d.csv").write_text("x,c,w,y\n0,p,1,a\n1,q,2,a\n,p,1,b\n3,q,3,b\n4,p,1,b\n2,q,1,a\n")
    options = ["--weight", "w", "--scale", "minmax", "--missing", "drop", "--class-weight", "balanced", "-C", "3"]
    objective = cli("solve", "d.csv", *options, "--kernel", kernel, "--save", "m", "--json").json["objective"]
    record = cli("audit", "m", "d.csv", "--json").json
    assert record["verdict"] == "verified" and record["objective"] == approx(objective)


def test_plain_arrays_from_the_command_line(cli):
    Path("a.json").write_text(json.dumps({"weights": [2 / 3], "intercept": -0.75}))
    record = cli("audit", "a.json", "overlap", "--json").json
    assert record["verdict"] == "failed" and "b is wrong" in record["causes"][0]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (svm.SVC(), "fitted"),
        (svm.SVC().fit(X, y > 0), "classes are"),
        (([1, 2], 0), "3 columns"),
        ([1.0], "120 rows"),
        (3, "Cannot audit"),
    ],
)
def test_what_cannot_be_audited_is_refused(model, cause):
    with pytest.raises(InputError, match=cause):
        audit(model, X, y)


@pytest.mark.parametrize("model", [([0.001], -0.002), [0, 0.0005, 0.0005, 0]])
def test_the_right_direction_with_too_small_margins_is_not_a_hard_margin(model):
    result = audit(model, *LINE, C=np.inf)
    assert (
        result.verdict == "failed" and "breaks the hard margin" in result.summary and result.weights == approx([0.001])
    )


def test_class_weights_that_were_not_declared():
    result = audit(svm.SVC(class_weight={-1: 0.25}, tol=1e-6).fit(X, y), X, y, class_weight=None)
    assert "C ≈ 0.25 for the negative class and 1 for the positive" in result.causes[0]
