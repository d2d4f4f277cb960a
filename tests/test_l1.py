"""‖w‖₁ in place of ½‖w‖². Optima come from plain CVXPY, LIBLINEAR or a derivation."""

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.optimize import linprog
from sklearn import svm
from sklearn.datasets import make_classification

import cvxsvm
from cvxsvm import InputError, Problem, Solution

X, CLASSES = make_classification(80, 12, n_redundant=0, flip_y=0.1, random_state=2)
Y, WEIGHTS = 2.0 * CLASSES - 1, 1.0 + np.arange(80) % 3
TARGET = X[:, 0] - 2 * X[:, 1] + Y
LOSSES = {
    "hinge": lambda y, f: cp.pos(1 - cp.multiply(y, f)),
    "squared-hinge": lambda y, f: cp.square(cp.pos(1 - cp.multiply(y, f))),
    "epsilon": lambda y, f: cp.pos(cp.abs(y - f) - 0.1),
    "squared-epsilon": lambda y, f: cp.square(cp.pos(cp.abs(y - f) - 0.1)),
    "squared": lambda y, f: cp.square(y - f),
    "quantile": lambda y, f: cp.abs(y - f) / 2,
    "nu-epsilon": lambda y, f: cp.pos(cp.abs(y - f) - (width := cp.Variable())) + width / 2,
}


def plain(X, y, loss, bounds, nonneg=False):
    w, b = cp.Variable(X.shape[1], nonneg=nonneg), cp.Variable()
    objective = cp.norm1(w) + cp.sum(cp.multiply(bounds, LOSSES[loss](y, X @ w + b)))
    return cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL"), w.value


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_with_a_C(loss, solver):
    y = Y if "hinge" in loss else TARGET
    result = cvxsvm.verify(Problem(X, y, C=0.03, loss=loss, norm="l1", sample_weight=WEIGHTS), solver)
    value, w = plain(X, y, loss, 0.03 * WEIGHTS)
    assert (result.verdict, result.objective) == ("verified", approx(value, rel=2e-6))
    assert np.array_equal(result.weights != 0, np.abs(w) > 1e-5) and (result.weights == 0).any()


@pytest.mark.parametrize(
    ("rows", "columns", "storage"), [(40, 900, np.array), (300, 600, sparse.csr_array), (4500, 6, np.array)]
)
@pytest.mark.parametrize("loss", ["hinge", "squared-epsilon"])
def test_a_working_set_is_certified_on_everything(rows, columns, storage, loss):
    X, classes = make_classification(rows, columns, class_sep=2, random_state=0)
    X, y = storage(X if storage is np.array else X * (np.abs(X) > 2)), 2.0 * classes - 1
    result = cvxsvm.verify(Problem(X, y, C=0.2, loss=loss, norm="l1"))
    assert (result.verdict, result.objective) == ("verified", approx(plain(X, y, loss, 0.2)[0], rel=2e-6))
    assert result.runs[0].attempts[0].rows < rows or result.runs[0].attempts[0].settings == "100 columns"


def verdict_on_badly_scaled_columns(seed):
    random = np.random.default_rng(seed)
    rows, columns, C = random.integers(4, 40), random.integers(1, 30), 10.0 ** random.uniform(-3, 4)
    y, scales = np.arange(rows) % 2 * 2.0 - 1, 10.0 ** random.uniform(-4, 4, columns)
    Z = random.normal(size=(rows, columns)).round(1) + y[:, None] / 4
    X = (Z + random.choice([0, 1e4], columns)) * scales
    # HiGHS gets the well-scaled rows. Its variables are the two signs of w·scales, then b and the slacks.
    A = -np.column_stack([y[:, None] * Z, -y[:, None] * Z, y, np.eye(rows)])
    costs = np.concatenate([1 / scales, 1 / scales, [0], np.full(rows, C)])
    theirs = linprog(costs, A, -np.ones(rows), bounds=[(0, None)] * 2 * columns + [(None, None)] + [(0, None)] * rows).x
    v, b = theirs[:columns] - theirs[columns : 2 * columns], theirs[2 * columns]
    feasible = np.abs(v / scales).sum() + C * np.maximum(1 - y * (Z @ v + b), 0).sum()
    result = cvxsvm.solve(Problem(X, y, C=C, norm="l1"))
    ours = np.abs(result.weights).sum() + C * np.maximum(1 - y * result.model.decision_function(X), 0).sum()
    assert result.certificate.lower <= feasible * (1 + 1e-9), seed
    assert result.verdict != "verified" or ours <= feasible * (1 + 2e-6), seed
    assert result.verdict == "verified" or C > 1, seed
    return result.verdict


def test_badly_scaled_columns_get_no_false_verdict_and_nine_in_ten_are_verified():
    assert [verdict_on_badly_scaled_columns(seed) for seed in range(20)].count("verified") >= 18


def test_the_hard_margin_signs_and_a_penalty():
    # The second column needs a weight of ½, and the first would need 1.
    hard = cvxsvm.verify(Problem([[-1, -2], [1, 2]], [0, 1], C=np.inf, norm="l1"))
    assert hard.verdict == "verified" and hard.weights.tolist() == [0, approx(0.5)]
    signed = cvxsvm.verify(Problem(X, Y, C=0.2, norm="l1", nonnegative="all"))
    assert (signed.verdict, signed.objective) == ("verified", approx(plain(X, Y, "hinge", 0.2, True)[0], rel=2e-6))
    twice = cvxsvm.verify(Problem(X, Y, C=0.4, norm="l1", penalty=lambda v: cp.norm1(v.w)))
    assert (twice.verdict, twice.objective) == ("verified", approx(2 * plain(X, Y, "hinge", 0.2)[0], rel=2e-6))
    assert cvxsvm.solve(Problem([0, 1, 2], [0, 1, 0], C=np.inf, norm="l1")).separable is False


@pytest.mark.parametrize(
    ("w", "lam", "failure"),
    [
        ([0, 0.5], 0.25, None),
        ([1, 0], 0.25, "complementary slackness of w"),
        ([1, 0], 0.5, "dual feasibility in w"),  # Optimal if the second column were left out.
        ([0, 0.6], 0.25, "complementary slackness of λ"),
    ],
)
def test_each_check_can_fail(w, lam, failure):
    """The optimum is ½, at w = (0, ½) with both λ = ¼, which give v = (½, 1)."""
    task = Problem([[-1, -2], [1, 2]], [0, 1], norm="l1").task()
    certificate = cvxsvm.certify(task, Solution(np.array(w, dtype=float), 0.0, np.full(2, lam)))
    assert certificate.lower <= 0.5 and (failure in certificate.failures if failure else certificate.holds)


def test_the_estimator_is_liblinears():
    settings = {"penalty": "l1", "C": 0.05, "fit_intercept": False}
    ours, theirs = cvxsvm.LinearSVC(**settings).fit(X, Y), svm.LinearSVC(**settings, tol=1e-10).fit(X, Y)
    assert ours.certificate_.verdict == "verified" and ours.coef_ == approx(theirs.coef_, abs=1e-5)
    assert np.array_equal(ours.coef_ == 0, theirs.coef_ == 0)


def test_path_tune_and_names(cli):
    problem = Problem(X, Y, norm="l1")
    found = cvxsvm.path(problem, [0.001, 0.1, 1])
    assert [point.objective for point in found.points] == approx(
        [plain(X, Y, "hinge", C)[0] for C in (0.001, 0.1, 1)], rel=2e-6
    )
    assert found.verdict == "verified" and not found.points[0].weights.any() and "Weights" in str(found)
    tuned = cvxsvm.tune(problem, [0.001, 0.1], cv=2)
    assert tuned.verdict == "verified" and tuned.best_params["C"] == 0.1
    assert tuned.fit.objective == approx(found.points[1].objective, rel=2e-6)
    done = cli("solve", "iris-overlap", "--norm", "L1", "-C", "0.05", "--json")
    record = done.json
    assert (done.status, record["verdict"]) == (0, "verified")
    named = {name: w for name, w in zip(record["data"]["features"], record["weights"]) if w}
    assert record["named_weights"] == named and 0 < len(named) < 4
    assert "‖w‖₁" in cvxsvm.solve(problem).to_html()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"kernel": "rbf"}, "linear kernel"), ({"loss": "nu-hinge"}, "has a C"), ({"norm": "l3"}, "'l1' or 'l2'")],
)
def test_where_it_has_no_meaning(settings, cause):
    with pytest.raises(InputError, match=cause):
        Problem(X, Y, **{"norm": "l1"} | settings)
