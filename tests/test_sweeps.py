"""Paths and tuning."""

from pathlib import Path

import joblib
import numpy as np
import pytest
from pytest import approx
from sklearn import svm
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvxsvm
from cvxsvm import SVCCV, InputError, Problem
from tests.examples import LINE, blobs, gaussians, write_csv

CS, GAMMAS = [10, 0.1, 1], [0.05, 0.5]


@pytest.mark.parametrize("rows", [60, 1200])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_every_point_of_a_path_matches_a_separate_fit(kernel, rows):
    problem = Problem(*gaussians(rows, 3, 0.6), kernel)
    path, support = cvxsvm.path(problem), set()
    assert path.verdict == "verified" and len(path.points) == 21
    for point in path.points:
        assert point.objective == approx(cvxsvm.solve(problem.at(point.C)).objective, rel=2e-8)
        support = support - set(point.left) | set(point.entered)
        assert support == set(point.support)
    assert (np.diff([point.slack for point in path.points]) <= 1e-6).all()


@pytest.mark.parametrize("Cs", [[0.01, 0.1], [0.1, 1, 10]])
def test_the_soft_margin_is_hard_from_the_largest_multiplier(Cs):
    for copies in (1, 2):  # The line's largest λ is ½, which equal rows share.
        path = cvxsvm.path(Problem(*(part.repeat(copies) for part in LINE)), Cs)
        assert (path.verdict, path.hard_from) == ("verified", approx(0.5 / copies))


def test_a_larger_C_can_make_more_errors(cli):
    record = cli("path", "iris-overlap", "-C", "1,10", "--json").json
    assert (record["verdict"], record["separable"]) == ("verified", False)
    assert [point["errors"] for point in record["points"]] == [1, 3]  # As scikit-learn's SVC at tol=1e-9 has them.
    assert (
        len(cli("path", "iris", "--json").json["tasks"]) == 3
        and "the soft margin is the hard one" in cli("path", "line").out
    )


def reference(X, y, cv, scoring=None, grid=None, fit=None, **settings):
    estimator = svm.SVC(tol=1e-9, break_ties=True, **settings)
    return GridSearchCV(estimator, grid or {"C": CS, "gamma": GAMMAS}, cv=cv, scoring=scoring).fit(X, y, **fit or {})


def assert_same_search(ours, theirs):
    for key in ("split0_test_score", "mean_test_score", "rank_test_score"):
        assert ours.cv_results_[key] == approx(theirs.cv_results_[key], abs=1e-9), key
    assert ours.best_index_ == theirs.best_index_ and ours.certificate_.verdict == "verified"


@pytest.mark.parametrize("rows", [90, 700])
@pytest.mark.parametrize(
    ("classes", "cv", "scoring", "settings"),
    [
        (2, 3, None, {}),
        (2, ShuffleSplit(2, test_size=0.3, train_size=0.5, random_state=0), "roc_auc", {"class_weight": "balanced"}),
        (4, KFold(3), "f1_macro", {}),
        (3, 3, lambda fit, X, y: f1_score(y, fit.predict(X), average="macro"), {"kernel": "poly", "degree": 2}),
    ],
)
def test_the_scores_are_grid_searchs(rows, classes, cv, scoring, settings):
    X, y = blobs(rows, 3, classes)
    ours = SVCCV(Cs=CS, gammas=GAMMAS, cv=cv, scoring=scoring, **settings).fit(X, y)
    theirs = reference(X, y, cv, scoring, **settings)
    assert_same_search(ours, theirs)
    assert ours.best_params_ == theirs.best_params_ and (ours.predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize("kernel", ["linear", "precomputed", "rbf"])
def test_a_search_over_C_alone_with_groups_and_weights(kernel):
    X, y = blobs(500, 3, 3)
    X, fit = X @ X.T if kernel == "precomputed" else X, {"groups": np.arange(500) // 50}
    fit |= {} if kernel == "rbf" else {"sample_weight": 1.0 + np.arange(500) % 2}
    ours = SVCCV(Cs=CS, kernel=kernel, cv=GroupKFold(3), gammas="scale" if kernel == "rbf" else None).fit(X, y, **fit)
    assert_same_search(ours, reference(X, y, GroupKFold(3), grid={"C": CS}, fit=fit, kernel=kernel))


def test_a_scorer_may_ask_for_more_than_predictions():
    X, y = blobs(60, 2, 2)

    def sparsity(fit, X, y):
        return -fit.n_support_.sum()

    assert_same_search(SVCCV(Cs=CS, gammas=GAMMAS, cv=2, scoring=sparsity).fit(X, y), reference(X, y, 2, sparsity))


def test_preparation_is_learned_inside_each_fold(cli, tmp_path):
    X, y = blobs(120, 3, 3)
    X[:6] *= 40  # Scaling that had seen these rows would give other scores.
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    pipeline = make_pipeline(StandardScaler(), svm.SVC(tol=1e-9, break_ties=True))
    theirs = GridSearchCV(pipeline, {"svc__C": CS, "svc__gamma": GAMMAS}, cv=folds).fit(X, y)
    ours = SVCCV(Cs=CS, gammas=GAMMAS, cv=folds, scale="standard").fit(X, y)
    assert_same_search(ours, theirs)
    assert (ours.predict(X) == theirs.predict(X)).all()
    file = write_csv(tmp_path / "d.csv", X, y)
    words = (
        "--kernel",
        "rbf",
        "--scale",
        "standard",
        "-C",
        "10,0.1,1",
        "--gammas",
        "0.05,0.5",
        "--cv",
        "4",
        "--save",
        "m",
    )
    record = cli("tune", file, *words, "--test", file, "--json").json
    assert [point["score"] for point in record["grid"]] == approx(theirs.cv_results_["mean_test_score"])
    assert record["accuracy"] == approx(theirs.score(X, y)) and Path("m").exists()


def test_a_search_under_constraints():
    X, y = gaussians(60, 3, 0.5)
    X[:, 0] *= -1
    settings = {"kernel": "linear", "constraints": lambda v: [v.w >= 0]}
    assert_same_search(
        SVCCV(Cs=CS, cv=3, **settings).fit(X, y), GridSearchCV(cvxsvm.SVC(**settings), {"C": CS}, cv=3).fit(X, y)
    )


def test_the_default_grid_and_a_time_limit(cli):
    done = cli("tune", "wine", "--kernel", "rbf")
    assert done.status == 0 and done.out.count("γ =") == 4
    assert cli("tune", "wine", "--time-limit", "1e-6", "--json").json["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"Cs": [0]}, "Each C"),
        ({"gammas": [1]}, "no gamma"),
        ({"cv": 50}, "folds"),
        ({"scoring": "best"}, "scorer"),
        ({"cv": KFold(2)}, "one class"),
    ],
)
def test_a_bad_search_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        cvxsvm.tune(Problem(*LINE), **{"cv": 2} | settings)


def test_joblibs_processes_give_the_same_answer():
    problem = Problem(*blobs(90, 2, 3), "rbf")
    alone = cvxsvm.tune(problem, CS, GAMMAS)
    with joblib.parallel_config(backend="loky", n_jobs=2):
        apart = cvxsvm.tune(problem, CS, GAMMAS)
    assert apart.verdict == alone.verdict == "verified" and (apart.scores == alone.scores).all()


def test_a_ranking_score_where_the_decisions_are_nearly_equal():
    X, y = gaussians(500, 4, 0.3)[0], np.random.default_rng(0).random(500) < 0.1
    grid = {"C": [0.01, 1, 30], "gamma": [0.1, 1]}
    ours = SVCCV(Cs=grid["C"], gammas=grid["gamma"], scoring="roc_auc", cv=3).fit(X, y).cv_results_
    assert ours["mean_test_score"] == approx(
        reference(X, y, 3, "roc_auc", grid).cv_results_["mean_test_score"], abs=5e-4
    )


def test_a_fold_may_lack_a_class():
    X, y = blobs(90, 2, 3)
    X, y = X[np.argsort(y)], np.sort(y)
    folds = KFold(4)
    assert_same_search(SVCCV(Cs=CS, gammas=GAMMAS, cv=folds).fit(X, y), reference(X, y, folds))
    assert SVCCV(Cs=[1], gammas=[0.1], cv=KFold(3)).fit(X, y).best_score_ == 0  # Each tests the class that it lacks.


def test_coefficients_are_in_the_units_of_X():
    X, y = gaussians(60, 3, 0.5)
    fit = SVCCV(kernel="linear", scale="standard", Cs=[1]).fit(100 * X + 5, y)
    assert (100 * X + 5) @ fit.coef_[0] + fit.intercept_ == approx(fit.decision_function(100 * X + 5))


def test_f1_takes_the_later_of_two_text_labels_as_positive():
    X, y = gaussians(90, 2, 0.5)
    scores = [
        SVCCV(Cs=[1], gammas=[1], scoring="f1").fit(X, labels).best_score_
        for labels in (np.where(y > 0, "yes", "no"), y)
    ]
    assert scores == approx([reference(X, y, 5, "f1", {"C": [1], "gamma": [1]}).best_score_] * 2)


def test_any_whole_number_of_folds_obeys_the_seed():
    problem = cvxsvm.Problem(*gaussians(60, 2, 0.3))
    scores = [
        cvxsvm.tune(problem, [1], cv=cv, seed=seed).scores.tolist() for cv, seed in ((5, 1), (np.int64(5), 1), (5, 2))
    ]
    assert scores[0] == scores[1] != scores[2]
