"""The user's constraints and penalties, and ridge regression. ``by_hand`` is the reference, in plain CVXPY."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_iris, load_svmlight_file
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

import cvxsvm
from cvxsvm import InputError, Problem, Solution, certify
from cvxsvm.formulations import additions
from tests.examples import LINE, OVERLAP, gaussians, rbf_factor, write_csv


def data(rows):
    X, y = gaussians(rows, 4, 0.6)
    return X * [1, -1, 5, 1] + [0, 0, 50, 0], y


def fairness(v):
    group = v.X[:, 0] > 0
    return [cp.abs(cp.mean(v.decisions[group]) - cp.mean(v.decisions[~group])) <= 0.1]


LINEAR = {
    "signs": lambda v: [v.w >= 0],
    "bounds": lambda v: [v.w <= np.array([0.2, np.inf, 0.1, 0.3]), cp.norm_inf(v.w) <= 0.4],
    "budget": lambda v: cp.sum(v.w) == 0.1,
    "intercept": lambda v: [v.b >= -1, v.w[0] + v.b <= 2],
    "fairness": fairness,
}


def by_hand(X, y, constraints=lambda v: [], penalty=lambda v: 0, features=None):
    features = X if features is None else features
    v = type(
        "Variables",
        (),
        {"X": X, "y": y, "w": cp.Variable(features.shape[1]), "b": cp.Variable(), "xi": cp.Variable(len(y))},
    )
    v.decisions = features @ v.w + v.b
    added = constraints(v)
    rules = [cp.multiply(y, v.decisions) >= 1 - v.xi, v.xi >= 0, *(added if isinstance(added, list) else [added])]
    value = cp.Problem(cp.Minimize(cp.sum_squares(v.w) / 2 + cp.sum(v.xi) + penalty(v)), rules).solve(solver="CLARABEL")
    return value, v.w.value, v.b.value


@cache
def by_hand_under(name, rows):
    return by_hand(*data(rows), LINEAR[name]) if name else by_hand(*data(rows))


@pytest.mark.parametrize(("rows", "solver"), [(60, "clarabel"), (60, "osqp"), (900, "clarabel")])
@pytest.mark.parametrize("name", LINEAR)
def test_linear_constraints_are_certified_in_every_formulation(name, rows, solver):
    X, y = data(rows)
    result, (value, w, b) = cvxsvm.verify(Problem(X, y, constraints=LINEAR[name]), solver), by_hand_under(name, rows)
    assert result.verdict == "verified" and [run.value for run in result.runs] == approx([value] * 3, rel=2e-6)
    assert (*result.weights, result.intercept) == approx((*w, float(b)), abs=2e-3)
    assert value > 1.001 * by_hand_under(None, rows)[0]


def test_a_fairness_bound_under_a_kernel():
    X, y = gaussians(50, 2, 0.6)
    result = cvxsvm.verify(Problem(X, y, "rbf(0.5)", constraints=fairness))
    assert result.verdict == "verified"
    assert result.objective == approx(by_hand(X, y, fairness, features=rbf_factor(X, 0.5))[0], rel=1e-6)
    decisions = result.model.decision_function(X)
    assert decisions[X[:, 0] > 0].mean() - decisions[X[:, 0] <= 0].mean() == approx(0.1, abs=1e-6)


def test_the_estimator_meets_bounds_exactly():
    X, y = data(60)
    fit = cvxsvm.SVC(kernel="linear", constraints=lambda v: [v.w >= 0]).fit(X, y)
    assert fit.coef_.min() >= 0 and fit.coef_[0] == approx(by_hand_under("signs", 60)[1], abs=1e-4)
    assert fit.certificate_.gap <= 1e-8 and len(fit.support_) < 50


def test_a_hard_margin_under_a_constraint():
    """The bound holds w at 2, and then the inner rows need 2 + b ≤ −1 and 6 + b ≥ 1."""
    result = cvxsvm.verify(Problem(*LINE, C=np.inf, constraints=lambda v: [v.w >= 2]))
    assert result.verdict == "verified" and result.objective == approx(2)
    assert result.intercept_interval == approx((-5, -3), abs=1e-5)
    assert cvxsvm.solve(Problem(*LINE, C=np.inf, nonpositive="all")).verdict == "inconclusive"


def test_the_verifier_rejects_points_that_are_infeasible_or_not_optimal():
    task = Problem(*LINE, nonpositive="all").task()

    def failures(w, b, lam, nu):
        return certify(
            task, Solution(np.array([w]), b, np.array(lam), constraint_multipliers=np.array([nu])), 1e-6
        ).failures

    assert failures(0.0, 0.0, [1.0] * 4, 6.0) == []  # Σλyx = 6, all of it held back by the constraint.
    assert "the user's constraints" in failures(1.0, -2.0, [0, 0.5, 0.5, 0], 0.0)
    assert {"duality gap", "complementary slackness of ν"} <= set(failures(-0.1, 0.2, [1.0] * 4, 6.1))
    assert "stationarity in w" in failures(0.0, 0.0, [1.0] * 4, -6.0)


@pytest.mark.parametrize(
    "addition",
    [
        {"penalty": lambda v: 8 * cp.norm1(v.w)},
        {"constraints": lambda v: [cp.norm2(v.w) <= 0.3]},
        {"constraints": lambda v: [v.xi <= 1.5]},
    ],
)
def test_other_convex_additions_are_verified(addition):
    X, y = data(60)
    result, (value, w, _) = cvxsvm.verify(Problem(X, y, **addition)), by_hand(X, y, **addition)
    assert (result.verdict, result.objective) == ("verified", approx(value, rel=1e-6))
    assert cvxsvm.SVC(kernel="linear", **addition).fit(X, y).coef_[0] == approx(w, abs=1e-3)


def test_a_point_that_breaks_a_convex_constraint_fails(monkeypatch):
    honest = cvxsvm.formulations.Program.answer
    monkeypatch.setattr(
        cvxsvm.formulations.Program, "answer", lambda program: (found := honest(program)).but(weights=2 * found.weights)
    )
    result = cvxsvm.solve(Problem(*LINE, constraints=lambda v: [cp.norm2(v.w) <= 0.3]))
    assert result.verdict == "failed" and "the constraints as written" in result.summary and not result.has_model


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"constraints": lambda v: [cp.norm2(v.w) >= 1]}, "Constraint 0 .* not convex"),
        ({"penalty": lambda v: -cp.norm1(v.w)}, "penalty .* not convex"),
        ({"constraints": lambda v: [v.w >= 1, v.w <= 0]}, "infeasible"),
        ({"constraints": lambda v: [cp.norm2(v.w) <= -1]}, "infeasible"),
        ({"constraints": lambda v: [True]}, "not a CVXPY constraint"),
        ({"constraints": lambda v: [v.w >= 0], "kernel": "rbf"}, "linear kernel only"),
        ({"constraints": []}, "must be a function"),
        ({"nonnegative": [3]}, "sign constraint names 3"),
    ],
)
def test_a_bad_addition_says_what_is_wrong(settings, cause):
    with pytest.raises(InputError, match=cause):
        cvxsvm.solve(Problem(*LINE, **settings))


def test_signs_from_the_command_line_and_from_a_problem_file(cli, tmp_path):
    X, y = data(60)
    write_csv(tmp_path / "d.csv", X, y)
    Path("p.toml").write_text('file = "d.csv"\nnonnegative = ["x1"]\nnonpositive = ["X0"]')
    expected = by_hand(X, y, lambda v: [v.w[1] >= 0, v.w[0] <= 0])[0]
    for words in (["d.csv", "--nonnegative", "x1", "--nonpositive", "1"], ["p.toml"]):
        record = cli("verify", *words, "--json").json
        assert (record["verdict"], record["objective"]) == ("verified", approx(expected, rel=1e-6))


def test_ridge_regression_is_scikit_learns():
    X, y = data(60)
    weights = 1 + np.arange(60) % 3
    theirs = Ridge(alpha=1 / (2 * 0.1)).fit(X, y, weights)
    for kernel in ("linear", "poly(1, 1, 0)"):
        ours = cvxsvm.ridge(Problem(X, y, kernel, 0.1, sample_weight=weights))
        assert ours.verdict == "verified" and ours.decisions == approx(theirs.predict(X), abs=1e-6)
        assert ours.intercept == approx(theirs.intercept_, abs=1e-5)
        squares = weights @ (y - theirs.predict(X)) ** 2 + theirs.coef_ @ theirs.coef_ / (2 * 0.1)
        assert ours.objective == approx(squares, rel=1e-6)
    assert cvxsvm.formulations.least_squares(Problem(X, y, C=0.1, sample_weight=weights)).solve() == approx(squares)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_compare_with_ridge(cli, tmp_path, kernel):
    """Ridge regression depends on every training row, and those are 70% of the 200."""
    file = write_csv(tmp_path / "d.csv", *gaussians(200, 2, 1.5))
    done = cli("compare", file, "--ridge", "--kernel", kernel, "--json")
    rows = {(row["data"], row["method"]): row for row in done.json["ridge"]["rows"]}
    assert done.status == 0
    assert (
        len(rows) == 6
        and rows["clean", "SVM"]["rows_that_matter"] < 50 < rows["clean", "ridge"]["rows_that_matter"] == 140
    )
    assert (
        rows["clean", "SVM"]["hinge"] < rows["clean", "ridge"]["hinge"]
        and rows["clean", "SVM"]["square"] > rows["clean", "ridge"]["square"]
    )
    if kernel == "linear":
        assert rows["outliers", "SVM"]["changed"] < rows["outliers", "ridge"]["changed"]
        assert "Rows that matter" in cli("compare", file, "--ridge").out


@pytest.mark.parametrize("offset", [0, 1e4, 1e8])
def test_an_offset_does_not_hide_a_contradiction(offset):
    X, y = gaussians(60, 4, 0.5)
    with pytest.raises(InputError, match="infeasible"):
        cvxsvm.verify(Problem(X + offset, y, constraints=lambda v: [v.b >= 0.01, v.b <= 0]))


def test_signs_that_leave_only_w_equal_to_zero():
    X, y = gaussians(601, 3, 1)
    result = cvxsvm.solve(Problem(X, y, nonpositive="all"))
    assert (result.verdict, result.objective) == ("verified", approx(600))  # b = −1, and a slack of 2 on 300 rows.


@pytest.mark.parametrize("job", [cvxsvm.solve, cvxsvm.verify])
def test_a_constraint_can_hold_a_slack_above_its_hinge(job):
    def capped(v):
        return [cp.multiply(v.y, v.decisions) <= 1 + 2 * v.xi]

    result = job(Problem(*OVERLAP, constraints=capped))
    assert by_hand(OVERLAP[0][:, None], OVERLAP[1], capped)[0] == approx(3.125)
    assert (result.verdict, result.objective) == ("verified", approx(3.125))


@pytest.mark.parametrize("name", ["gaussians", "heart_scale"])
def test_the_robust_svm_has_plain_cvxpys_objective(request, name):
    def robust(v):
        return [cp.multiply(v.y, v.decisions) >= 1 - v.xi + 0.1 * cp.norm2(v.w)]

    if name == "gaussians":
        (X, y), job = gaussians(60, 3, 0.5), cvxsvm.verify
    else:
        (X, y), job = load_svmlight_file(str(request.getfixturevalue("data") / "heart_scale.libsvm")), cvxsvm.solve
    result = job(Problem(X, y, constraints=robust))
    assert (result.verdict, result.objective) == ("verified", approx(by_hand(X, y, robust)[0], rel=1e-6))


def with_a_variable_of_its_own(v):
    bound = cp.Variable(4)
    return [cp.abs(v.w) <= bound, cp.sum(bound) <= 0.5]


@pytest.mark.parametrize(
    ("constraints", "breach"),
    [
        (lambda v: [cp.abs(v.w[0] + 1j * v.w[1]) <= 0.1], lambda w, b: np.hypot(*w[:2]) - 0.1),
        (lambda v: [v.b**1 >= 5], lambda w, b: 5 - b),
        (lambda v: [v.w**1 <= 0.3], lambda w, b: w.max() - 0.3),
        (lambda v: [(v.w - 5) ** 1 <= -4.7], lambda w, b: w.max() - 0.3),
        (lambda v: [cp.cumsum(v.w) <= 0.3], lambda w, b: w.cumsum().max() - 0.3),
        (with_a_variable_of_its_own, lambda w, b: np.abs(w).sum() - 0.5),
    ],
)
def test_constraints_hold_as_they_were_written(constraints, breach):
    X, y = gaussians(60, 4, 0.6)
    result = cvxsvm.verify(Problem(X, y, constraints=constraints))
    assert result.verdict == "verified" and breach(result.weights, result.intercept) == approx(0, abs=1e-7)
    assert result.objective == approx(by_hand(X, y, constraints)[0], rel=1e-6)


def test_matrices_that_misstate_a_constraint_are_caught(monkeypatch):
    honest = additions._as_matrices

    def loosened(*arguments):
        limits = honest(*arguments)
        return replace(limits, levels=limits.levels + 0.2)

    monkeypatch.setattr(additions, "_as_matrices", loosened)
    result = cvxsvm.solve(Problem(*LINE, constraints=lambda v: [v.w + v.b <= -1.5]))
    assert result.verdict == "failed" and result.runs[0].certificate.failures == ["the constraints as written"]


@cache
def beside_timestamps(seed, C):
    """The optimum is plain CVXPY's on the rows moved back. Only seeds 1 and 5 have a hard margin within the bound."""
    X, y = gaussians(40, 3, 2, seed)
    X[:, 2] += 1.7e9
    w, b = cp.Variable(3), cp.Variable()
    margins = cp.multiply(y, (X - [0, 0, 1.7e9]) @ w + b)
    loss, rules = (0, [margins >= 1]) if C == np.inf else (C * cp.sum(cp.pos(1 - margins)), [])
    return X, y, cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss), [w <= 0.3, *rules]).solve(solver="CLARABEL")


@pytest.mark.parametrize("C", [1, 10, np.inf])
@pytest.mark.parametrize("solver", ["osqp", "scs"])
def test_a_bound_is_met_exactly_beside_a_column_of_timestamps(solver, C):
    """b is near −5e8, whose rounding is about the tolerance. So few can be verified, but all must come close."""
    verdicts, largest = [], []
    for seed in range(8):
        X, y, optimum = beside_timestamps(seed, C)
        result = cvxsvm.solve(Problem(X, y, C=C, constraints=lambda v: [v.w <= 0.3]), solver)
        verdicts.append(result.verdict)
        assert result.has_model == (optimum < np.inf)
        if result.has_model:
            largest.append(result.weights.max())
            assert result.gap < 1e-4 and result.objective == approx(optimum, rel=1e-4)
    assert max(largest) == 0.3 and "failed" not in verdicts
    assert verdicts.count("verified") >= (2 if C == np.inf else 1)


@pytest.mark.parametrize("kernel", ["2*linear", "linear + rbf(0.5)"])
def test_a_model_whose_coefficients_do_not_sum_to_zero_predicts_with_them(kernel):
    X, y = (part[50:] for part in load_iris(return_X_y=True))
    fit = cvxsvm.SVC(kernel=kernel, constraints=lambda v: [v.b == 0]).fit(X, y)
    K = 2 * X @ fit.support_vectors_.T
    if "rbf" in kernel:
        K = K / 2 + rbf_kernel(X, fit.support_vectors_, gamma=0.5)
    assert fit.certificate_.verdict == "verified" and abs(fit.dual_coef_.sum()) > 0.01
    assert fit.decision_function(X) == approx(K @ fit.dual_coef_[0] + fit.intercept_, abs=1e-9)
    assert fit.score(X, y) >= 0.95


def test_a_solver_without_cones_says_so_and_names_one_that_has_them():
    problem = Problem(*LINE, constraints=lambda v: [cp.norm2(cp.hstack([v.w, v.b])) <= 0.3])
    with pytest.raises(InputError, match="osqp has none; choose clarabel"):
        cvxsvm.solve(problem, "osqp")
    result = cvxsvm.compare(problem)
    assert result.verdict == "verified" and {run.solver for run in result.runs} == {"clarabel", "scs"}
