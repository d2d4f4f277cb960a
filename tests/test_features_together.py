"""Where two features meet. Each of these once gave a wrong answer, or an accusation with no ground."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import cvxsvm

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
Y = np.sign(X @ [1, 2, 0.5] + RANDOM.normal(size=60))


def test_a_scaled_search_saves_the_names_of_its_columns(tmp_path):
    frame = pd.DataFrame(X * [1, 10, 100], columns=["a", "b", "c"])
    search = cvxsvm.SVCCV(scale="standard", Cs=[1], kernel="linear").fit(frame, Y)
    cvxsvm.save_model(search, tmp_path / "model")
    shuffled, expected = frame[["c", "a", "b"]], np.sign(frame @ search.coef_[0] + search.intercept_[0])
    assert (cvxsvm.predict(tmp_path / "model", shuffled).predictions == expected).all()
    assert (cvxsvm.load_model(tmp_path / "model").predict(shuffled) == expected).all()


def test_the_model_of_a_nu_svm_meets_the_constraints():
    # ρ is about 0.02 here, so w/ρ would be fifty times too long.
    fit = cvxsvm.NuSVC(kernel="linear", nu=0.6, constraints=lambda v: [v.w <= 0.3]).fit(X / 20, Y)
    w, b, rho = cp.Variable(3), cp.Variable(), cp.Variable()
    objective = cp.sum_squares(w) / 2 - 0.6 * len(Y) * rho + cp.sum(cp.pos(rho - cp.multiply(Y, X / 20 @ w + b)))
    cp.Problem(cp.Minimize(objective), [w <= 0.3]).solve(solver="CLARABEL")
    assert fit.certificate_.verdict == "verified" and fit.coef_.max() <= 0.3
    assert fit.coef_[0] == pytest.approx(w.value, abs=1e-5)


@pytest.mark.parametrize("solver", ["osqp", "scs"])
def test_constraints_are_not_refused_on_a_solvers_word(solver):
    # w = (1, 1e9, 0) meets both, but at their defaults these solvers say infeasible.
    result = cvxsvm.solve(cvxsvm.Problem(X, Y, constraints=lambda v: [v.w[0] >= 1, v.w[1] / 1e9 >= v.w[0]]), solver)
    assert not result.has_model or result.weights[1] == pytest.approx(1e9)
    with pytest.raises(cvxsvm.InputError, match="infeasible"):
        cvxsvm.solve(cvxsvm.Problem(X, Y, constraints=lambda v: [v.w[0] >= 1, v.w[0] / 1e9 <= 0]), solver)


@pytest.mark.parametrize("added", [{"nonnegative": "all"}, {"constraints": lambda v: [cp.sum(v.w) <= 1, v.b >= 0.05]}])
@pytest.mark.parametrize("loss", ["epsilon", "squared-epsilon"])
def test_a_tube_that_holds_every_row_is_verified_under_constraints(loss, added):
    # With ε = 0.1, w = 0 and any b in [−0.09, 0.09] have no loss.
    result = cvxsvm.verify(cvxsvm.Problem(X, Y / 100, loss=loss, **added))
    assert (result.verdict, result.objective, result.weights.any()) == ("verified", 0, False)
    assert (0.05 if "constraints" in added else -0.09) <= result.intercept <= 0.09


def test_constraints_that_rule_out_zero_keep_a_relative_gap():
    result = cvxsvm.verify(cvxsvm.Problem(X, Y / 100, loss="epsilon", constraints=lambda v: [v.w[0] >= 1e-3]))
    assert result.verdict == "verified" and result.objective == pytest.approx(1e-3**2 / 2, rel=1e-6)


def test_a_solver_is_not_blamed_for_an_optimum_that_constraints_make_zero():
    # Every column speaks for the positive class, so with w ≤ 0 the best is w = 0 and ρ = 0.
    result = cvxsvm.solve(cvxsvm.Problem(X, Y, loss="nu-hinge", nu=0.6, nonpositive="all"))
    assert result.verdict == "inconclusive" and "may be 0" in result.summary


def test_a_nu_that_is_too_small_is_refused_under_constraints_too():
    with pytest.raises(cvxsvm.InputError, match=r"too small .* or your constraints"):
        cvxsvm.solve(cvxsvm.Problem(X, Y, loss="nu-hinge", nu=0.05, nonnegative="all"))


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
def test_constraints_that_put_every_multiplier_at_an_end_are_verified(solver):
    # f ≤ 1 leaves every row above the tube, so f = 1 is best, and the losses are Σ(y − 1.1) = 21.6.
    capped = cvxsvm.Problem([0, 1, 2, 3], [5, 7, 6, 8], loss="epsilon", constraints=lambda v: [v.decisions <= 1])
    # With w = 0 and b = 2 no row is outside, so β = 0 and the objective is νSb = 60.
    raised = cvxsvm.Problem(X + 1, loss="one-class", constraints=lambda v: [v.b >= 2])
    for problem, optimum in ((capped, 21.6), (raised, 60)):
        result = cvxsvm.verify(problem, solver)
        assert result.verdict == "verified" and result.objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("loss", ["squared-epsilon", "squared-hinge"])
def test_a_squared_slack_cannot_go_below_zero_to_meet_a_constraint(loss):
    w, b, x, y = cp.Variable(), cp.Variable(), np.arange(4.0), np.array([-1, 1, -1, 1])
    slacks = cp.pos(cp.abs(y - w * x - b) - 0.1 if "epsilon" in loss else 1 - cp.multiply(y, w * x + b))
    best = cp.Problem(cp.Minimize(w**2 / 2 + cp.sum_squares(slacks)), [cp.sum(slacks) <= 3]).solve(solver="CLARABEL")
    result = cvxsvm.solve(cvxsvm.Problem(x, y, loss=loss, constraints=lambda v: [cp.sum(v.xi) <= 3]))
    assert result.verdict == "verified" and result.objective == pytest.approx(best, rel=1e-6)


POINTS = "X = [[0, 0], [1, 3], [2, 1], [3, 4], [4, 1], [1, 1]]\ny = [-1, -1, 1, 1, -1, 1]\n"


@pytest.mark.parametrize(
    ("line", "refusal"),
    [
        ("sample_weight = [9, 1, 1, 1, 9, 1]", None),
        ("class_weight = { 1 = 9 }", None),
        ("kernel = 'rbf(1)'", "cannot be audited under another"),
        ("nonnegative = 'all'", "takes no added constraints"),
        ("norm = 'l1'", "l1 norm"),
        ("scale = 'standard'", "differ in their scaling"),
    ],
)
def test_an_audit_obeys_the_problem_file_and_not_the_model(file, line, refusal):
    model = cvxsvm.solve(cvxsvm.load_problem(file(POINTS, "plain.toml"))).model
    posed = file(POINTS + line, "posed.toml")
    if refusal:
        with pytest.raises(cvxsvm.InputError, match=refusal):
            cvxsvm.audit(model, posed)
    else:
        assert cvxsvm.audit(model, posed).verdict == "failed"
        assert cvxsvm.audit(cvxsvm.solve(cvxsvm.load_problem(posed)), posed).verdict == "verified"


def test_an_option_settles_how_a_problem_file_is_prepared_for_an_audit(file):
    posed = file(POINTS + "scale = 'standard'", "posed.toml")
    for settings in ({}, {"scale": "minmax"}):
        model = cvxsvm.solve(cvxsvm.load_problem(posed, **settings)).model
        assert cvxsvm.audit(model, posed, **settings).verdict == "verified"


def test_an_audit_multiplies_sample_weights_by_the_weight_column():
    frame, more = pd.DataFrame(X).add_prefix("x").assign(count=np.arange(60) % 3 + 1, y=Y), np.where(Y > 0, 9.0, 1.0)
    plain, both = (cvxsvm.solve(cvxsvm.load_problem(frame, weight="count", sample_weight=w)) for w in (None, more))
    assert cvxsvm.audit(plain.model, frame, sample_weight=more).verdict == "failed"
    assert cvxsvm.audit(both.model, frame, sample_weight=more).verdict == "verified"


def test_a_logistic_regression_is_audited_at_the_inverse_of_its_alpha():
    fit = LogisticRegression(alpha=0.25).fit(X, Y)
    w, found = fit.coef_[0], cvxsvm.audit(fit, X, Y)
    assert (found.verdict, found.problem.C) == ("failed", 4)
    assert "‖w‖₁" in cvxsvm.audit(LogisticRegression(l1_ratio=1, solver="newton-cd").fit(X, Y), X, Y).summary
    assert found.objective == pytest.approx(w @ w / 2 + 4 * np.maximum(1 - Y * fit.decision_function(X), 0).sum())


def test_a_formulation_gets_the_row_numbers_of_the_whole_data_in_a_fold():
    seen = []

    def hinge(data):
        seen.append(np.array_equal(data.features, X[data.rows]) and len(data.rows))
        w, b = cp.Variable(3, name="w"), cp.Variable(name="b")
        losses = cp.pos(1 - cp.multiply(data.y, data.features @ w + b))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(losses)))

    cvxsvm.solve(cvxsvm.Problem(X, Y, formulation=hinge), probability=True)
    assert set(seen) == {60, 48}  # Five folds.


def test_one_column_never_stands_for_two_of_a_model(file):
    frame = pd.DataFrame(X, columns=["t", "T", "label"])
    model = cvxsvm.SVC(kernel="linear").fit(frame, Y)
    with pytest.raises(cvxsvm.InputError, match="lacks columns"):
        cvxsvm.predict(model, frame.drop(columns="T"))
    assert cvxsvm.predict(model, frame).accuracy is None
    headless = file(frame.assign(y=Y).to_csv(header=False, index=False))
    assert cvxsvm.predict(model, headless).accuracy == pytest.approx(np.mean(model.predict(frame) == Y))
    with pytest.raises(cvxsvm.InputError, match="may be the model's 'label'"):
        cvxsvm.predict(model, frame.rename(columns={"label": "Label"}).assign(LABEL=0))


@pytest.mark.parametrize("mask", [True, [False, False, True], np.array([False, False, True])])
def test_a_mask_is_not_read_as_positions(mask):
    with pytest.raises(cvxsvm.InputError, match="not true or false"):
        cvxsvm.Problem(X, Y, nonnegative=mask)


def test_a_problem_keeps_the_settings_that_it_was_given():
    weights = {1: 3.0}
    problem = cvxsvm.Problem(X, Y, class_weight=weights, nonpositive=iter([1]))
    weights[1] = 5.0
    again = problem.rebuilt(C=2)
    assert again.class_weights.tolist() == [1, 3] and len(again.sign_constraints) == 1


@pytest.mark.parametrize(
    "settings", [{"constraints": lambda v: [v.w[:2] == 0]}, {"kernel": cvxsvm.Columns(cvxsvm.Linear(), (2,))}]
)
def test_features_keep_their_places_in_a_fold_that_lacks_a_category(settings):
    # Only x counts, and it separates the classes widely.
    frame = pd.DataFrame({"kind": ["a"] + ["b"] * 59, "x": 3 * Y + X[:, 0] / 10, "y": Y})
    assert cvxsvm.tune(cvxsvm.load_problem(frame, **settings), Cs=[1]).best_score == 1


def test_the_largest_nu_has_probabilities_under_constraints():
    y = np.where(X[:, 0] >= np.sort(X[:, 0])[-11], 1, -1)  # One fold takes 3 of these 11 rows.
    problem = cvxsvm.Problem(X, y, loss="nu-hinge", nu=2 * 11 / 60, nonnegative=[0])
    low, high = cvxsvm.solve(problem, probability=True).model.predict_proba([[-2, 0, 0], [3, 0, 0]])[:, 1]
    assert low < 0.1 and high > 0.9


def test_a_saved_estimator_settles_ties_as_it_did(tmp_path):
    y, rows = np.arange(60) % 4, np.random.default_rng(1).normal(size=(300, 3))
    fit = cvxsvm.SVC(kernel="linear", break_ties=False).fit(X, y)
    assert (fit.predict(rows) != cvxsvm.SVC(kernel="linear").fit(X, y).predict(rows)).any()
    cvxsvm.save_model(fit, tmp_path / "model")
    tuned = cvxsvm.tune(cvxsvm.Problem(X, y), Cs=[1], break_ties=False).fit
    for model in (cvxsvm.load_model(tmp_path / "model"), cvxsvm.audit(fit, X, y).model, tuned.model):
        assert (model.predict(rows) == fit.predict(rows)).all()


@pytest.mark.parametrize(("line", "cause"), [("missing = 'drop'", "missing values"), ("id = 'n'", "columns")])
def test_an_audit_does_not_overrule_how_a_problem_file_reads_its_table(file, line, cause):
    table = file("n,x,y\n1,0,a\n2,,a\n3,3,b\n4,1,b\n5,2,a\n")
    model = cvxsvm.solve(cvxsvm.load_problem(table, missing="mean")).model
    posed = file(f"file = 'd.csv'\n{line}\n" + "missing = 'mean'" * line.startswith("id"), "p.toml")
    with pytest.raises(cvxsvm.InputError, match=f"differ in their .*{cause}"):
        cvxsvm.audit(model, posed)


def test_a_nu_loss_is_verified_under_constraints_on_its_decisions():
    def constraints(v):
        return [v.decisions[0] >= 1, v.decisions[1] <= -1]

    x, y, w, b, rho = np.arange(4.0), np.array([-1, -1, 1, 1]), cp.Variable(), cp.Variable(), cp.Variable()
    objective = w**2 / 2 - 4 * rho + cp.sum(cp.pos(rho - cp.multiply(y, w * x + b)))
    best = cp.Problem(cp.Minimize(objective), [b >= 1, w + b <= -1]).solve(solver="CLARABEL")
    result = cvxsvm.solve(cvxsvm.Problem(x, y, loss="nu-hinge", nu=1, constraints=constraints))
    assert result.verdict == "verified" and result.objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("multipliers", [[1e15, 1e15, 10], [4e15, 4e15, 2]])
def test_multipliers_that_cancel_do_not_lift_the_lower_bound(multipliers):
    def constraints(v):
        return [v.w[0] + v.b <= 0, v.w[0] + v.b >= 0, v.b >= 1]

    # w = −b = −1, and the margins are ±1. The best ρ is −1, so the objective is ½ + νS = 1.3.
    problem = cvxsvm.Problem(np.zeros(4), [-1, -1, 1, 1], loss="nu-hinge", nu=0.2, constraints=constraints)
    solution = cvxsvm.solve(problem).certificate.solution.but(constraint_multipliers=np.array(multipliers))
    assert cvxsvm.certify(problem, solution).lower <= 1.3


def test_values_agree_at_an_optimum_of_zero_that_the_first_run_proves():
    # The tube of width 0.1 holds every row.
    problem = cvxsvm.Problem([0, 1, 2, 3], [0, 0.01, 0.02, 0.04], loss="epsilon", constraints=lambda v: [v.w == 0])
    result = cvxsvm.verify(problem)
    assert (result.verdict, result.objective) == ("verified", 0)


def test_a_row_number_that_a_fold_lacks_is_explained():
    with pytest.raises(cvxsvm.InputError, match="only that fold's rows"):
        cvxsvm.solve(cvxsvm.Problem(X, Y, constraints=lambda v: [v.decisions[59] <= 9]), probability=True)


@pytest.mark.parametrize("least", [0.01, 1, 10])
def test_a_solver_is_not_blamed_where_the_objectives_terms_cancel(least):
    # With w = 0, ν = 1 and even classes, the losses Σ(ρ − yb)₊ are exactly Sρ for any ρ ≥ |b|.
    y = np.resize([1, -1], 60)
    problem = cvxsvm.Problem(X, y, loss="nu-hinge", nu=1, constraints=lambda v: [v.w == 0, v.b >= least])
    result = cvxsvm.solve(problem)
    assert result.verdict == "inconclusive" and "may be 0" in result.summary
