import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

import cvxsvm
from cvxsvm import InputError, audit
from tests.examples import LINE, OVERLAP, OVERLAP_LAMBDA, blobs, gaussians, textbook_optimum

X, y = gaussians(120, 3, 0.5)
X = X + 3


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("settings", [{"kernel": "linear"}, {"class_weight": {0: 3}}, {"kernel": "poly", "C": 0.3}])
def test_a_converged_svc_is_verified(settings, classes):
    rows, labels = blobs(80, 3, classes)
    result = audit(svm.SVC(tol=1e-9, **settings).fit(rows, labels), rows, labels, tol=1e-5)
    assert result.verdict == "verified" and len(result.tasks) == classes * (classes - 1) // 2


def test_support_vectors_need_not_be_sorted_by_class():
    model = svm.SVC(tol=1e-9).fit(X, y)
    order = np.random.default_rng(0).permutation(len(model.support_))
    model.support_, model.support_vectors_ = model.support_[order], model.support_vectors_[order]
    model.dual_coef_ = model.dual_coef_[:, order]
    assert audit(model, X, y, tol=1e-5).verdict == "verified"


def test_another_tools_loss_need_not_be_a_name():
    model = svm.LinearSVC(loss="hinge", random_state=0, max_iter=100_000).fit(X, y)
    objective = np.sum(model.coef_**2) / 2 + np.maximum(1 - y * model.decision_function(X), 0).sum()
    model.loss = {"name": "svm"}  # As ReHLine has it.
    assert audit(model, X, y).objective == approx(objective)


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
    """The right answers are the bundled problems'. Twice the line's w has the objective 2, against the optimum ½."""
    assert audit(([2 / 3], -1), *OVERLAP).verdict == "verified"
    assert audit(OVERLAP_LAMBDA.tolist(), *OVERLAP).verdict == "verified"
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


def test_their_multipliers_are_judged_and_not_ours():
    """The right λ is derived in the bundled problem."""
    result = audit({"w": [-1, 2], "b": -2, "lam": [0, 7, 0, 7, 0]}, "five-points")
    assert result.verdict == "failed" and result.multipliers.tolist() == [0, 7, 0, 7, 0]
    assert result.certificate.failures == ["stationarity in w", "complementary slackness of λ"]
    assert "its λ is not" in result.summary
    assert audit({"W": [-1, 2], "b": -2, "lam": [0.5, 0, 2, 0, 2.5]}, "five-points").verdict == "verified"


@pytest.mark.parametrize("C", [1e6, np.inf])
def test_a_model_is_not_stretched_before_it_is_judged(C):
    result = audit(([0.999991], -2 * 0.999991), *LINE, C=C)
    # ½·0.999991² + 2·1e6·9e-6
    assert (result.verdict, result.objective) == ("failed", approx(18.499991) if C < np.inf else np.inf)
    assert (result.weights.tolist(), result.intercept) == ([0.999991], -2 * 0.999991)
    assert result.model.weights.tolist() == [[0.999991]]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ('{"weights": [0.6666667], "bias": 17}', "unknown key 'bias'"),
        ('{"weights": [0.6666667]}', "no intercept"),
        ('{"weights": [5], "w": [0.6666667], "b": -1}', "twice"),
        ('{"w": [5], "w": [0.6666667], "b": -1}', "twice"),
        ('{"weights": [0], "intercept": 1, "C": 1e-9}', "the problem has C = 1;"),
        ('{"lam": [1, 1, 1, 1, 0, 0], "kernel": "rbf"}', "cannot be audited under another"),
    ],
)
def test_an_answer_is_neither_completed_nor_allowed_to_change_the_question(refused, answer, cause):
    Path("a.json").write_text(answer)
    refused(cause, "audit", "a.json", "overlap")


def test_the_problems_C_stands():
    answer = {"weights": [0, 0], "intercept": 1, "C": 1e-9}
    with pytest.raises(InputError, match="say which with -C"):
        audit(answer, "five-points")
    with pytest.raises(InputError, match="say which with -C"):
        audit(answer, X[:, :2], y)
    assert audit(answer, cvxsvm.load_problem("five-points")).verdict == "failed"
    assert audit(answer, "five-points", C=1e-9).verdict == "verified"


def test_a_part_that_was_not_given_is_not_shown_as_theirs():
    result = audit(OVERLAP_LAMBDA.tolist(), "overlap")
    assert result.to_dict()["given"] == ["multipliers"] and "not given" in str(result) and "from its λ" in str(result)
    assert "use the optimum's" in str(audit(([2 / 3], -1), "overlap"))


def test_our_own_json_is_an_answer(cli):
    Path("a.json").write_text(cli("solve", "overlap", "--json").out, encoding="utf-16")
    assert cli("audit", "a.json", "overlap").status == 0


@pytest.mark.parametrize("kernel", ["rbf", "linear", rbf_kernel])
def test_a_model_of_other_rows_is_refused(kernel):
    with pytest.raises(InputError, match="not rows of these data"):
        audit(svm.SVC(kernel=kernel, gamma=0.3, tol=1e-9).fit(X - X.mean(axis=0), y), X, y)
    assert audit(svm.SVC(kernel=kernel, gamma=0.3, tol=1e-9).fit(X, y), X, y, tol=1e-5).verdict == "verified"


def test_support_vectors_are_matched_by_value():
    weights, order = np.arange(len(y)) % 3, np.random.default_rng(0).permutation(len(y))
    weighted = svm.SVC(tol=1e-9).fit(X, y, weights)
    assert audit(weighted, X, y, sample_weight=weights, tol=1e-5).verdict == "verified"
    assert audit(svm.SVC(tol=1e-9).fit(X[order], y[order]), X, y, tol=1e-5).verdict == "verified"


def test_support_vectors_that_are_only_near_the_rows_are_judged_where_they_are():
    far = X + 1e7
    fit = svm.SVC(gamma=0.3, tol=1e-9).fit(far - 0.5, y)
    K = rbf_kernel(X, X[fit.support_] - 0.5, gamma=0.3)
    beta = fit.dual_coef_[0]
    value = beta @ rbf_kernel(X[fit.support_], gamma=0.3) @ beta / 2
    value += np.maximum(1 - y * (K @ beta + fit.intercept_), 0).sum()
    result = audit(fit, far, y, diagnose=False)
    assert (result.verdict, result.objective) == ("failed", approx(value, rel=1e-6))


def test_a_model_is_not_reinterpreted():
    rows, labels = blobs(60, 3, 3)
    fit, far = svm.SVC(gamma=0.3).fit(X, y), np.array([0, 0, 1.7e9])
    scaled = cvxsvm.solve(cvxsvm.Problem(X, y).scaled("standard"))
    frame = pd.DataFrame(X, columns=list("abc"))
    for cause, arguments, settings in [
        ("under another", (fit, X, y), {"gamma": 1.0}),
        ("under another", (fit, cvxsvm.Problem(X, y, "rbf(1)")), {}),
        ("gamma must be", (svm.SVC(gamma=0.0).fit(X, y), X, y), {}),
        ("not rows", (cvxsvm.SVC(gamma=0.5).fit(X + far, y), X + far + [100, 0, 0], y), {}),
        ("scales its rows", (scaled, cvxsvm.Problem(X, y)), {}),
        ("multiclass", (svm.LinearSVC().fit(rows, labels), cvxsvm.Problem(rows, labels)), {}),
        ("in that order", (svm.LinearSVC().fit(frame, y), frame[list("cab")], y), {}),
        ("takes no part", ([0, 0.5, 0.5, 9], *LINE), {"sample_weight": [1, 1, 1, 0]}),
    ]:
        with pytest.raises(InputError, match=cause):
            audit(*arguments, **settings)
    assert audit(svm.SVC(tol=1e-9).fit(X, y), cvxsvm.Problem(X, y, "rbf"), tol=1e-5).verdict == "verified"


def test_liblinears_class_weights_are_named():
    rows, labels = load_iris(return_X_y=True)
    fit = svm.LinearSVC(loss="hinge", class_weight={1: 5}, max_iter=10**6, random_state=0).fit(rows, labels)
    named = ["positive class" in " ".join(task.causes) for task in audit(fit, rows, labels).tasks]
    assert named == [True, False, True]
