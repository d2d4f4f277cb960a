"""Where two features meet. Each of these once gave a wrong answer, or an accusation with no ground."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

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
