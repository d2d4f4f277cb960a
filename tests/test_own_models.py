"""Any convex CVXPY problem, a dual derived by hand, and formulations of the user's own."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.datasets import load_iris, load_svmlight_file, make_classification, make_moons
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

import cvxsvm
from cvxsvm import InputError, Problem
from cvxsvm.conic import Cones, ConicForm
from cvxsvm.formulations.restated import Restated
from cvxsvm.verifier import Condition
from cvxsvm.verifier.conic.duality import DualPoint, proves_infeasible
from tests.examples import LINE

GALLERY = {}
page = (Path(__file__).parents[1] / "docs/gallery.md").read_text(encoding="utf-8")
exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[:-1]), GALLERY)
MODELS = ["l1", "elastic_net", "group_lasso", "robust", "pinball", "ranking", "fair", "crammer_singer"]
WITH_CONES = "group_lasso", "robust"

X, CLASSES = make_classification(60, 5, n_redundant=0, flip_y=0.1, random_state=1)
Y = 2.0 * CLASSES - 1
# Five points whose hard margin has w = (−1, 2), b = −2 and λ = (½, 0, 2, 0, 5/2), as the bundled problem derives.
FIVE, SIGNS = np.array([[1, 2], [2, 3], [3, 3], [2, 1], [3, 2]]), np.array([1, 1, 1, -1, -1])


def written(name, X=X, y=Y, C=1.0):
    if name == "crammer_singer":
        return GALLERY[name](X, (y > 0) + (X[:, 0] > 0.5).astype(int))
    return GALLERY[name](SimpleNamespace(features=X, y=y, costs=np.ones(len(y)), C=C))


@cache
def plain_optimum(name):
    return written(name).solve(solver="CLARABEL")


def hard_margin():
    w, b = cp.Variable(2, name="w"), cp.Variable(name="b")
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [cp.multiply(SIGNS, FIVE @ w + b) >= 1])


@pytest.mark.parametrize("solver", ["clarabel", "scs", "osqp"])
@pytest.mark.parametrize("name", MODELS)
def test_the_gallery_is_verified_at_plain_cvxpys_optimum(name, solver):
    if solver == "osqp" and name in WITH_CONES:
        with pytest.raises(InputError, match=r"second-order cone.*osqp has none; choose clarabel"):
            cvxsvm.verify(written(name), solver)
        return
    result = cvxsvm.verify(written(name), solver)
    assert result.verdict == "verified" and [run.formulation for run in result.runs] == ["primal", "dual"]
    assert result.objective == approx(plain_optimum(name), rel=2e-6)


@pytest.mark.parametrize("name", MODELS)
def test_the_gallery_on_heart_scale(name, data):
    X, y = load_svmlight_file(str(data / "heart_scale.libsvm"))
    arguments = name, X.toarray(), y, 0.1 if name == "l1" else 1.0
    optimum = (plain := written(*arguments)).solve(solver="CLARABEL")
    for solver in ("clarabel", "scs") if name in WITH_CONES else ("clarabel", "scs", "osqp"):
        result = cvxsvm.verify(written(*arguments), solver)
        assert (result.verdict, result.objective) == ("verified", approx(optimum, rel=2e-6)), solver
        if name == "l1":  # Exact zeros, where plain CVXPY leaves dust.
            assert np.array_equal(result.variables["w"] != 0, np.abs(plain.var_dict["w"].value) > 1e-5), solver
            assert not result.variables["w"].all()


LIES = {
    "x scaled": lambda x, y: (1.001 * x, y),
    "x shifted": lambda x, y: (x + 0.02, y),
    "y scaled": lambda x, y: (x, 1.001 * y),
    "both scaled": lambda x, y: (x / 2, y / 2),
    "zeros": lambda x, y: (0 * x, 0 * y),
}


@pytest.mark.parametrize("lie", [*LIES, "stale"])
@pytest.mark.parametrize("name", MODELS)
def test_a_solver_that_lies_is_never_verified(name, lie, monkeypatch):
    honest, answers = Restated.answer, []
    monkeypatch.setattr(Restated, "answer", lambda self: answers.append(honest(self)) or answers[-1])
    if lie == "stale":  # The answer to the same problem on other rows.
        cvxsvm.solve(written(name, 1.01 * X))
    monkeypatch.setattr(Restated, "answer", lambda self: answers[0] if answers else LIES[lie](*honest(self)))
    result = cvxsvm.solve(written(name))
    assert result.runs[0].attempts[0].status == "optimal"
    assert (Condition.DUAL_FEASIBILITY if lie == "y scaled" else Condition.GAP) in result.certificate.missed
    # On a cone, a retry may end as inaccurate, and then the solver has promised nothing.
    assert result.verdict == "failed" or (name in WITH_CONES and result.verdict == "inconclusive")
    assert result.certificate.lower <= plain_optimum(name) * (1 + 1e-7)


def test_the_point_and_its_multipliers_are_left_in_the_problem():
    result = cvxsvm.compare(problem := hard_margin())
    assert (result.verdict, problem.status, problem.value) == ("verified", "optimal", approx(2.5))
    assert problem.var_dict["w"].value == approx([-1, 2]) and result.variables["b"] == approx(-2)
    assert problem.constraints[0].dual_value == approx([0.5, 0, 2, 0, 2.5], abs=1e-6)
    assert result.constraint_multipliers[0] == approx([0.5, 0, 2, 0, 2.5], abs=1e-6)
    assert "Prices of the constraints" in str(result) and "Strong duality" in result.to_html()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["lower_bound"] == approx(2.5)


def test_each_constraint_has_its_own_breach_and_product(monkeypatch):
    # Minimise x subject to x ≥ 1 and x ≤ 2, answered with x = 3 and the right multipliers, 1 and 0.
    x = cp.Variable()
    monkeypatch.setattr(Restated, "answer", lambda self: (np.array([3.0]), np.array([1.0, 0.0])))
    result = cvxsvm.solve(cp.Problem(cp.Minimize(x), [x >= 1, x <= 2]))
    assert [(each.breach, each.product) for each in result.prices] == [(0, approx(2)), (approx(1), 0)]
    assert {"complementary slackness", "the constraints as written"} <= set(result.certificate.failures)


def test_a_right_point_with_a_wrong_value_fails(monkeypatch):
    from cvxsvm.solvers.conic import attempts

    honest = attempts.solved_warm
    monkeypatch.setattr(attempts, "solved_warm", lambda *given: replace(honest(*given), value=7.0))
    result = cvxsvm.solve(hard_margin())
    assert result.verdict == "failed" and result.certificate.failures == ["claimed value"]


def test_ignoring_a_constraint_in_small_units_is_caught(monkeypatch):
    x = cp.Variable()
    monkeypatch.setattr(Restated, "answer", lambda self: (np.zeros(len(self.form.c)), np.zeros(len(self.form.b))))
    result = cvxsvm.solve(cp.Problem(cp.Minimize(cp.square(x)), [1e-12 * x >= 1e-12]))
    assert "the constraints as written" in result.certificate.failures and result.verdict == "failed"


x, t = cp.Variable(3), cp.Variable()
positive, boxed = cp.Variable(2, nonneg=True), cp.Variable(2, bounds=[1, 2])
diagonal = cp.Variable((2, 2), diag=True)
DERIVED = {
    "entropy": (cp.Maximize(cp.sum(cp.entr(x))), [cp.sum(x) == 1], np.log(3)),
    "a cone": (cp.Minimize(cp.sum(x)), [cp.SOC(t, x), t <= 1], -np.sqrt(3)),
    "an exponential cone": (cp.Minimize(t), [cp.ExpCone(1, 1, t)], np.e),
    "no constraints": (cp.Minimize(cp.sum_squares(x) + cp.sum(x) + 2), [], 1.25),
    "coupled": (cp.Minimize(cp.quad_form(x, np.ones((3, 3))) + cp.sum(x)), [], -0.25),
    "attributes": (cp.Minimize(cp.sum(positive) + cp.sum_squares(boxed)), [], 2),
    "a domain": (cp.Minimize(cp.inv_pos(t) + t), [], 2),
    "no limit": (cp.Minimize(cp.norm1(x - 2)), [x <= np.array([1, np.inf, np.inf])], 1),
    "zero at zero": (cp.Minimize(cp.norm1(x)), [], 0),
    "an exact fit": (cp.Minimize(cp.sum_squares(x - np.array([0.1, 0.2, 0.3]))), [], 0),
    "feasibility": (cp.Minimize(0), [x >= 1, cp.norm(x) <= 2], 0),
    "a parameter": (cp.Minimize(cp.Parameter(value=2.0, nonneg=True) * cp.norm(x - 1)), [x <= 0], 2 * np.sqrt(3)),
    "zero at a bound": (cp.Minimize(t), [t >= 0], 0),
    "a divergence": (cp.Minimize(cp.sum(cp.kl_div(x, np.array([1.0, 2, 3]))) + 1), [], 1),
    "diagonal": (cp.Minimize(cp.sum_squares(diagonal - 1)), [diagonal[0, 0] <= 0.5], 2.25),
    "a third": (cp.Maximize(cp.power(t, 1 / 3)), [t <= 8], 2),
    "complex": (cp.Minimize(cp.abs(t + 1j)), [t >= 1], np.sqrt(2)),
}


@pytest.mark.parametrize("name", DERIVED)
def test_optima_that_can_be_derived(name):
    objective, constraints, optimum = DERIVED[name]
    result = cvxsvm.verify(cp.Problem(objective, constraints))
    assert (result.verdict, result.objective) == ("verified", approx(optimum, rel=2e-6, abs=1e-12)), result.summary
    assert result.certificate.lower - 1e-8 <= optimum <= result.certificate.upper + 1e-8 and str(result)


@pytest.mark.parametrize("solver", ["highs", "piqp"])
def test_bounds_that_cvxpy_infers_wrongly_play_no_part(solver):
    if solver.upper() not in cp.installed_solvers():
        pytest.skip(f"{solver} is not installed")
    w, b = cp.Variable(2), cp.Variable()
    losses = cp.pos(1 - cp.multiply(np.array([-1, 1]), np.array([[0.0, 0], [1, 1]]) @ w + b))
    result = cvxsvm.solve(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 10 * cp.sum(losses))), solver)
    assert (result.verdict, result.objective) == ("verified", approx(1))  # w = (1, 1)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize(
    ("objective", "constraints", "shown"),
    [
        (cp.Minimize(cp.sum_squares(x)), [x >= 1, cp.sum(x) <= 2], "infeasible"),
        (cp.Minimize(cp.norm1(x)), [cp.norm(x) <= 1, x[0] >= 2], "infeasible"),
        (cp.Minimize(t), [cp.exp(t) <= 1, t >= 1], "infeasible"),
        (cp.Minimize(cp.sum_squares(x[:2]) + x[2]), [x[0] >= 1], "unbounded"),
        (cp.Maximize(2 * x[0] - cp.norm(x)), [], "unbounded"),
        (cp.Minimize(x[0]), [x[1] >= 1, x[1] <= 0], "infeasible"),  # Its dual is infeasible too.
    ],
)
def test_no_optimum_is_shown_by_a_ray(objective, constraints, shown, solver):
    result = cvxsvm.verify(problem := cp.Problem(objective, constraints), solver)
    assert (result.verdict, result.shown, problem.status) == ("failed", shown, shown) and shown in str(result)
    assert all(variable.value is None for variable in problem.variables())


@pytest.mark.parametrize("status", ["infeasible", "unbounded"])
def test_a_solver_that_wrongly_finds_no_optimum_is_not_believed(status, monkeypatch):
    from cvxsvm.solvers.conic.attempts import Attempts
    from cvxsvm.solvers.cvxpy.calling import Reply

    honest = Attempts._solved

    def lying(self, form, *more):
        return (Reply(status), None) if form.A.shape == (7, 5) or form.curved.sum() == 2 else honest(self, form, *more)

    monkeypatch.setattr(Attempts, "_solved", lying)
    result = cvxsvm.solve(hard_margin())
    assert (result.verdict, result.shown, result.certificate) == ("inconclusive", None, None)


def test_an_infimum_that_is_not_attained_is_not_put_above_a_feasible_value():
    result = cvxsvm.verify(cp.Problem(cp.Minimize(cp.inv_pos(t))))
    assert result.verdict == "inconclusive" and result.certificate.lower <= 1e-10


def test_a_tiny_optimum_is_not_taken_for_zero():
    w, b = cp.Variable(2), cp.Variable()
    losses = cp.pos(1 - cp.multiply(SIGNS, 1e7 * FIVE @ w + b))
    result = cvxsvm.solve(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(losses))))
    assert result.verdict == "verified" and result.objective == approx(2.5e-14, rel=2e-6, abs=0)  # 2.5/(1e7)²


def test_the_verifier_measures_a_dual_point_itself():
    # Minimise x subject to x ≥ 1 and x ≥ 0. The multipliers (2, −1) balance, and would give the bound 2.
    A, b = sparse.csr_array([[-1.0], [-1.0]]), np.array([-1.0, 0.0])
    form, one = ConicForm(sparse.csr_array((1, 1)), np.ones(1), A, b, Cones(0, 2, (), 0)), np.ones(1)
    assert DualPoint.of(form, one, np.array([1.0, 0.0])).bound(one)[0] == approx(1)
    assert DualPoint.of(form, one, np.array([2.0, -1.0])).bound(one)[0] == -np.inf
    assert DualPoint.of(form, one, np.array([1 + 1e-12, 0.0])).bound(one)[0] == -np.inf
    assert not proves_infeasible(form, np.array([1.0, -1.0]))


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (cp.Problem(cp.Minimize(-cp.square(t))), "objective .* not convex"),
        (cp.Problem(cp.Minimize(t), [cp.square(t) >= 1]), "Constraint 0 .* not convex"),
        (cp.Problem(cp.Minimize(cp.Variable(integer=True))), "integer"),
        (cp.Problem(cp.Minimize(cp.normNuc(cp.Variable((2, 2))))), "semidefinite"),
        (cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(1.1 - 0.2 * np.eye(3))))), "not positive semidefinite"),
        (cp.Problem(cp.Minimize(cp.Parameter() * t)), "no value"),
        (cp.Problem(cp.Minimize(t), [t >= np.inf]), "infinite|Inf"),
        (cp.Problem(cp.Minimize(t), [cp.power(t, 1.3332) <= 1000, t >= 177.9]), "rounds the exponent"),
        (cp.Problem(cp.Minimize(cp.pnorm(x, 1.0007))), "rounds the exponent"),
        (cp.Problem(cp.Minimize(t + cp.transforms.indicator([t >= 0]))), "indicator .* hides constraints"),
        (cp.Problem(cp.Minimize(1)), "no variables"),
    ],
)
def test_what_cannot_be_certified_gets_one_sentence(problem, cause):
    with pytest.raises(InputError, match=cause):
        cvxsvm.solve(problem)


@pytest.mark.parametrize(
    ("half", "balanced", "cap", "verdict", "said"),
    [
        (0.5, True, np.inf, "verified", "lies in"),
        (0.5, False, np.inf, "failed", "above the primal's 2.5.*weak duality"),
        (1.0, True, np.inf, "failed", "1.25.* below the primal's"),
        (0.5, True, 1.0, "failed", "below"),
        (0.0, True, np.inf, "failed", "Your dual is unbounded"),
        (0.5, True, -1.0, "failed", "Your dual is infeasible"),
    ],
)
def test_a_dual_derived_by_hand(half, balanced, cap, verdict, said):
    lam = cp.Variable(5)
    gain = cp.sum(lam) - half * cp.sum_squares(FIVE.T @ cp.multiply(SIGNS, lam))
    constraints = [lam >= 0, lam <= cap] + [SIGNS @ lam == 0] * balanced
    result = cvxsvm.verify(hard_margin(), dual=cp.Problem(cp.Maximize(gain), constraints))
    assert result.verdict == verdict and re.search(said, result.summary) and "your dual" in str(result)
    missed = [check.condition for check in result.checks if not check.holds]
    assert missed == [Condition.OWN_DUAL] * (verdict == "failed" and not said.startswith("Your dual is"))
    negated = cp.Problem(cp.Minimize(-gain), constraints)
    assert cvxsvm.verify(Problem(FIVE, SIGNS, C=np.inf), dual=negated).verdict == verdict


def usual(data):
    w, margins = GALLERY["parts"](data)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + GALLERY["hinge"](data, margins)))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "2*linear + 1"])
def test_the_usual_svm_as_an_own_formulation_is_scikit_learns(kernel, tmp_path):
    X, y = load_iris(return_X_y=True)
    problem, weights = Problem(X + 100 * (kernel == "linear"), y, kernel), 1 + np.arange(150) % 2
    result = cvxsvm.verify(problem.rebuilt(sample_weight=weights, kernel=problem.kernel), formulation=usual)
    theirs = SVC(kernel="precomputed", tol=1e-9, decision_function_shape="ovo")
    K = problem.kernel(X)
    cvxsvm.save_model(result, tmp_path / "m")
    decisions = cvxsvm.load_model(tmp_path / "m").decision_function(problem.X)
    assert result.verdict == "verified" and result.tasks[0].support is None
    assert decisions == approx(-theirs.fit(K, y, weights).decision_function(K), abs=5e-3)
    assert ("rotation" in str(result)) == (kernel != "linear")


def test_a_model_that_is_not_the_formulations_function_fails(monkeypatch):
    from cvxsvm.formulations.own import Own

    honest = Own.answer
    monkeypatch.setattr(Own, "answer", lambda self: (honest(self)[0], honest(self)[1] + 0.01))
    result = cvxsvm.solve(Problem(*make_moons(30, random_state=0), "rbf"), formulation=usual)
    assert result.verdict == "failed" and result.certificate.failures == ["the kernel's features"]


def test_an_own_regression_and_an_estimator():
    def ridge(data):
        w, b = cp.Variable(5, name="w"), cp.Variable(name="b")
        return cp.Problem(cp.Maximize(-cp.sum_squares(w) - cp.sum_squares(data.y - data.features @ w - b)))

    target = X @ np.arange(5) + Y
    result = cvxsvm.compare(Problem(X, target, loss="epsilon"), formulation=ridge)
    assert result.verdict == "verified" and result.objective < 0 and "yours, ridge" in result.to_html()
    assert result.model.predict(X) == approx(Ridge().fit(X, target).predict(X), abs=1e-4)
    fit = cvxsvm.SVC(formulation=usual).fit(X, CLASSES)
    assert fit.decision_function(X) == approx(SVC(tol=1e-9).fit(X, CLASSES).decision_function(X), abs=1e-3)


LOGISTIC = """import cvxpy as cp
def formulation(data):
    w, b = cp.Variable(data.features.shape[1], name="w"), cp.Variable(name="b")
    margins = cp.multiply(data.y, data.features @ w + b)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + data.C * data.costs @ cp.logistic(-margins)))
"""


def test_a_file_on_the_command_line(cli, refused, tmp_path):
    (file := tmp_path / "Mine.py").write_text(LOGISTIC)
    done, problem = cli("compare", "iris-overlap", "--formulation", file, "--json"), cvxsvm.load_problem("iris-overlap")
    found = done.json
    assert (done.status, found["verdict"]) == (0, "verified")
    assert found["weights"] == approx(LogisticRegression(tol=1e-12).fit(problem.X, problem.codes).coef_[0], abs=1e-3)
    assert {run["solver"] for run in found["runs"]} == {"clarabel", "scs"}
    refused("would be lost", "solve", "iris", "--formulation", file, "--save", file)
    assert file.read_text() == LOGISTIC


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1", "must define a function formulation"),
        ("def formulation(data:", "SyntaxError"),
        ("def formulation(data):\n    return data.X", "line 2: AttributeError"),
        ("def formulation(data):\n    return 1", "must return a cvxpy.Problem"),
        (LOGISTIC.replace('"w"', '"v"'), 'name="w"'),
        (LOGISTIC.replace("@ w + b", "@ w - b"), "write it with + b"),
        (LOGISTIC.replace('name="b"', ""), "no variable named b"),
    ],
)
def test_a_faulty_file_gets_one_line(text, cause, refused, tmp_path):
    (file := tmp_path / "mine.py").write_text(text)
    refused(cause, "solve", "iris-overlap", "--formulation", file)


def test_a_problem_file_cannot_name_code(refused, tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "p.toml").write_text('X = [[0], [1]]\ny = [0, 1]\nformulation = "mine.py"\n')
    refused("formulation", "solve", tmp_path / "p.toml")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("cone", [False, True])
def test_a_price_is_the_slope_of_the_optimum(cone):
    def fit(level):
        def constraints(v):
            return [cp.norm(v.w) <= level if cone else cp.abs(v.w) <= level, v.b == 0.3]

        return cvxsvm.verify(Problem(X, Y, constraints=constraints, nonnegative=[0]), tol=1e-8)

    result, step = fit(0.2), 1e-4
    signs, limit, _ = result.constraint_multipliers
    assert result.verdict == "verified" and signs.shape == (1,) and limit.shape == (() if cone else (5,))
    assert limit.sum() == approx((fit(0.2 - step).objective - fit(0.2 + step).objective) / (2 * step), rel=1e-2)
    assert "Prices of the constraints" in str(result) and len(result.to_dict()["constraint_multipliers"]) == 3


def test_an_added_constraint_in_small_units_that_is_ignored_is_caught(monkeypatch):
    """The line has w = 1. It breaks this bound by only 5e-13, which is all of the bound's size."""
    honest, answers = Restated.answer, []

    def solved(bound):
        return cvxsvm.solve(Problem(*LINE, constraints=lambda v: [1e-12 * cp.norm2(v.w) <= 1e-12 * bound, v.xi <= 9]))

    monkeypatch.setattr(Restated, "answer", lambda self: answers.append(honest(self)) or answers[-1])
    assert solved(2).verdict == "verified"
    monkeypatch.setattr(Restated, "answer", lambda self: answers[-1])
    result = solved(0.5)
    assert result.verdict == "failed" and Condition.PRIMAL_FEASIBILITY in result.runs[0].certificate.missed


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_penalty_is_verified_with_its_derived_dual(kernel):
    problem = Problem(X, Y, kernel, C=2, penalty=lambda v: cp.norm(v.decisions) + cp.sum_squares(v.xi))
    values, vectors = np.linalg.eigh(problem.kernel(X))
    w, b = cp.Variable(60), cp.Variable()
    f = (vectors * np.sqrt(values.clip(0))) @ w + b
    losses = cp.pos(1 - cp.multiply(Y, f))
    plain = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * cp.sum(losses) + cp.norm(f) + cp.sum_squares(losses)))
    result = cvxsvm.verify(problem)
    assert (result.verdict, result.objective) == ("verified", approx(plain.solve(solver="SCS", eps=1e-9), rel=2e-6))
    assert [run.formulation for run in result.runs] == ["soft", "hinge", "dual"]
    path = cvxsvm.path(problem, [0.5, 2])
    assert path.verdict == "verified" and path.points[1].objective == approx(result.objective, rel=2e-6)
