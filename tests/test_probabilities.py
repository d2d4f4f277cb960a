"""Probabilities, and validation by groups and by single rows. The references are scikit-learn and LIBSVM."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import datasets, metrics, svm
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, StratifiedKFold, cross_val_predict

import cvxsvm
from cvxsvm import SVC, SVCCV, InputError, Problem
from cvxsvm.multiclass import pairings
from cvxsvm.options import Options
from cvxsvm.probabilities import fitted_sigmoid, probabilities
from cvxsvm.solvers.native.held_out import HeldOut
from tests.examples import LOSSES, blobs, gaussians, libsvm, needs_libsvm, write_csv


@given(st.integers(0, 10**6), st.floats(-6, 6))
def test_the_sigmoid_is_a_logistic_regression_on_platts_targets(seed, power):
    X, y = gaussians(40, 1, 1 + seed % 4, seed)
    f, weights = X[:, 0], np.random.default_rng(seed).integers(1, 4, 40).astype(float)
    targets = np.where(y > 0, (weights[y > 0].sum() + 1) / (weights[y > 0].sum() + 2), 1 / (weights[y < 0].sum() + 2))
    both = np.tile(X, (2, 1)), np.repeat([1, 0], 40), np.append(weights * targets, weights * (1 - targets))
    reference = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10).fit(*both)
    slope, offset = fitted_sigmoid(f * 10**power, y > 0, weights)
    assert (-slope * 10**power, -offset) == approx((reference.coef_.item(), reference.intercept_.item()), abs=1e-3)


def test_decisions_that_point_the_wrong_way_give_the_classes_shares():
    """The offset is the log of (3 + 1)/(1 + 1): each class's count, plus one."""
    assert fitted_sigmoid(np.array([1.0, 2, 3, -1]), np.arange(4) == 3, np.ones(4)) == approx((0, np.log(4 / 2)))


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=7))
def test_pairs_that_agree_give_back_their_probabilities(shares):
    p, pairs = np.array(shares) / sum(shares), pairings(np.arange(len(shares)), "ovo")
    odds = np.log(p[pairs[:, 1]] / p[pairs[:, 0]])
    assert probabilities(odds[None], np.tile([-1.0, 0.0], (len(pairs), 1)), pairs, len(p))[0] == approx(p)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_the_log_loss_on_digits_is_libsvms(name):
    X, y = datasets.load_digits(return_X_y=True)
    fits = (getattr(tool, name)(probability=True, random_state=0).fit(X[::2], y[::2]) for tool in (cvxsvm, svm))
    ours, theirs = (metrics.log_loss(y[1::2], fit.predict_proba(X[1::2])) for fit in fits)
    assert ours == approx(theirs, rel=0.05)


@pytest.mark.parametrize(
    "settings", [{}, {"multiclass": "ovr"}, {"C": np.inf}, {"kernel": "linear", "constraints": lambda v: [v.w <= 9]}]
)
def test_probabilities_are_saved_and_a_class_may_have_one_row(tmp_path, settings):
    X, y = blobs(31, 6, 3)
    X[-1], y[-1] = 9, 3
    fit = SVC(probability=True, random_state=0, **settings).fit(X, y)
    cvxsvm.save_model(fit, tmp_path / "m")
    chances = cvxsvm.load_model(tmp_path / "m").predict_proba(X)
    assert (chances == fit.predict_proba(X)).all() and chances.sum(axis=1) == approx(1)
    assert (chances.argmax(axis=1) == y).mean() > 0.9


def test_only_classes_have_probabilities(refused):
    refused("has none", "solve", "tube", "--probability")
    with pytest.raises(InputError, match="no probabilities"):
        cvxsvm.solve(Problem([0, 1], [0, 1])).model.predict_proba([[0]])
    assert "has none" in cvxsvm.solve(Problem(*gaussians(30, 2, 1)), probability=True, time_limit=1e-9).cautions[-1]


@needs_libsvm
def test_libsvm_and_we_read_each_others_probabilities(tmp_path):
    X, y = blobs(90, 2, 3)
    rows, order = tmp_path / "rows", [7, 2, 5]
    datasets.dump_svmlight_file(X, np.array(order)[y], str(rows), zero_based=False)
    libsvm("svm-train", "-b", 1, rows, tmp_path / "theirs")
    cvxsvm.export_libsvm(cvxsvm.solve(cvxsvm.load_problem(rows, kernel="rbf"), probability=True), tmp_path / "ours")
    for model in ("theirs", "ours"):
        libsvm("svm-predict", "-b", 1, rows, tmp_path / model, tmp_path / "out")
        labels = np.array((tmp_path / "out").read_text().split("\n")[0].split()[1:], dtype=int)
        expected = np.loadtxt(tmp_path / "out", skiprows=1)[:, 1:][:, np.argsort(labels)]
        # LIBSVM's iteration stops at about this accuracy.
        assert cvxsvm.predict(tmp_path / model, rows, scores=True).probabilities == approx(expected, abs=0.005)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("kernel", ["linear", "rbf(0.5)"])
@pytest.mark.parametrize("loss", [name for name in LOSSES if name not in ("one-class", "svdd")])
def test_held_out_decisions_are_those_of_a_fit_without_the_fold(monkeypatch, loss, kernel, whole):
    for name in ("WHOLE_FOLDS", "WHOLE_FOLDS_LINEAR"):
        monkeypatch.setattr(f"cvxsvm.solvers.native.thresholds.{name}", 1000 * whole)
    X, signs = gaussians(33, 3, 0.6)
    y, folds = signs if "hinge" in loss else X[:, 0] + signs, np.arange(33) % 3
    problem = Problem(X, y, kernel, loss=loss, **LOSSES[loss])
    task, optimum = problem.task(), cvxsvm.solve(problem).certificate.solution
    found = HeldOut(task, folds[task.rows], Options()).decisions(task, optimum)[:33]
    rest = cvxsvm.solve(problem.on_rows(np.flatnonzero(folds != 1)), "clarabel")
    assert rest.verdict == "verified"
    assert found[folds == 1] == approx(rest.model.decision_function(X[folds == 1]), abs=1e-4)


@pytest.mark.parametrize(("classes", "kernel"), [(2, "linear"), (3, "rbf")])
def test_leave_one_out_is_scikit_learns(classes, kernel):
    X, y = blobs(45, 2, classes, seed=1)
    grid = {"C": [0.01, 1, 30], "gamma": [0.5]}
    reference = GridSearchCV(svm.SVC(kernel=kernel, tol=1e-9, break_ties=True), grid, cv=LeaveOneOut()).fit(X, y)
    for cv, splits in (("loo", 1), (LeaveOneOut(), 45)):
        ours = SVCCV(Cs=grid["C"], gammas=[0.5] if kernel == "rbf" else None, kernel=kernel, cv=cv).fit(X, y)
        assert ours.cv_results_["mean_test_score"] == approx(reference.cv_results_["mean_test_score"])
        assert ours.n_splits_ == splits


def test_leave_one_out_scores_all_rows_together():
    X, y = gaussians(40, 2, 0.4)
    f = cross_val_predict(svm.SVC(kernel="linear", tol=1e-9), X, y, cv=LeaveOneOut(), method="decision_function")
    tuned = cvxsvm.tune(Problem(X, y), [1], cv="loo", scoring="roc_auc")
    assert (tuned.verdict, tuned.best_score) == ("verified", approx(metrics.roc_auc_score(y, f)))
    y = X[:, 0] + y
    f = cross_val_predict(svm.SVR(kernel="linear", tol=1e-9), X, y, cv=LeaveOneOut())
    tuned = cvxsvm.tune(Problem(X, y, loss="epsilon"), [1], cv="loo")
    assert (tuned.verdict, tuned.best_score) == ("verified", approx(metrics.r2_score(y, f), 1e-5))
    with pytest.raises(InputError, match="--cv 10"):
        cvxsvm.tune(Problem(*gaussians(400, 2, 1), memory=1), cv="loo")


def test_groups_stay_in_one_fold(cli, refused, tmp_path):
    """Each subject's rows are nearly the same and its label is random, so only a leak can predict it."""
    random, subjects = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    X = random.normal(size=(30, 5))[subjects] + random.normal(size=(120, 5)) / 100
    write_csv(tmp_path / "t.csv", np.column_stack([subjects, X]), subjects % 2, ["subject", *"abcde"])
    tune = "tune", "t.csv", "--kernel", "rbf", "-C", "10", "--gammas", "1", "--json"
    assert cli(*tune, "--drop", "subject").json["best_score"] > 0.95
    for cv in ("5", "loo"):
        found = cli(*tune, "--group", "subject", "--cv", cv).json
        assert found["best_score"] < 0.7 and found["data"]["features"] == list("abcde")
    refused("only 30 groups", *tune, "--group", "subject", "--cv", "31")
    assert SVCCV(Cs=[10], gammas=[1]).fit(X, subjects % 2, groups=subjects).best_score_ < 0.7
    leaky, honest = (cvxsvm.load_problem(tmp_path / "t.csv", kernel="rbf(1)", **{key: 1}) for key in ("drop", "group"))
    sure = [cvxsvm.solve(each, probability=True).model.predict_proba(X).max(axis=1).mean() for each in (leaky, honest)]
    assert sure[0] > 0.95 > sure[1]


def test_a_search_by_a_scorer_that_needs_probabilities():
    X, y = blobs(120, 2, 3, seed=1)
    folds, grid = StratifiedKFold(3), {"C": [0.01, 1], "gamma": [0.5]}
    ours = SVCCV(Cs=grid["C"], gammas=[0.5], cv=folds, scoring="neg_log_loss").fit(X, y)
    reference = GridSearchCV(SVC(probability=True, random_state=0), grid, cv=folds, scoring="neg_log_loss").fit(X, y)
    assert ours.cv_results_["mean_test_score"] == approx(reference.cv_results_["mean_test_score"], 1e-4)
    assert ours.best_estimator_.predict_proba(X) == approx(reference.predict_proba(X), abs=1e-4)
    assert not hasattr(SVCCV(Cs=[1], gammas=[1]).fit(X, y), "predict_proba")


def test_the_best_estimator_predicts_as_the_search_does():
    X, y = blobs(60, 2, 3)
    search = SVCCV(Cs=[1, 10], gammas=[0.5], scale="standard").fit(100 * X, y)
    best = search.best_estimator_
    assert type(best) is SVC and (best.C, best.gamma) == (search.C_, 0.5) and not hasattr(best, "cv_results_")
    assert (best.decision_function(100 * X) == search.decision_function(100 * X)).all()
