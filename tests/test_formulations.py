import cvxpy as cp
import numpy as np
import pytest

import cvxsvm
from cvxsvm import formulations
from tests.examples import CVXPY_SOLVERS, LINE, OVERLAP, gaussians, textbook_optimum


@pytest.mark.parametrize("kernel", ["linear", "rbf(0.5)", "poly(2, 1, 1)", "laplacian(1)", "2*rbf(1) + linear"])
def test_each_formulation_has_the_textbook_optimum(kernel):
    X, y = gaussians(30, 2, 0.5)
    weights = 1 + np.arange(30) % 3
    problem = cvxsvm.Problem(X, y, kernel, 3, sample_weight=weights)
    expected = textbook_optimum(problem.kernel(X), y, 3 * weights)
    for build, factor in ((formulations.soft_margin, 1), (formulations.dual, 1), (formulations.hinge_ridge, 3)):
        program = build(problem)
        assert isinstance(program, cp.Problem)
        assert factor * program.solve(solver="CLARABEL") == pytest.approx(expected, rel=1e-6)


def test_variables_are_named_and_in_the_users_own_coordinates():
    program = formulations.hard_margin(cvxsvm.Problem(LINE[0] + 100, LINE[1]))
    program.solve(solver="CLARABEL")
    assert program.var_dict["w"].value == pytest.approx([1], abs=1e-5)
    assert program.var_dict["b"].value == pytest.approx(-102, abs=1e-3)  # −2 − 100w
    assert "minimize" in str(program)


def test_a_program_can_be_changed():
    program = formulations.soft_margin(cvxsvm.Problem(*LINE))
    changed = cp.Problem(program.objective, [*program.constraints, program.var_dict["w"] <= 0.5])
    assert changed.solve(solver="CLARABEL") == pytest.approx(1 / 8 + 1)  # The two inner rows fall ½ short each.


def test_the_duals_multipliers_are_w_and_b():
    program = formulations.dual(cvxsvm.Problem(*OVERLAP))
    program.solve(solver="CLARABEL")
    assert (program.answer().weights[0], program.answer().intercept) == pytest.approx((2 / 3, -1), abs=1e-5)


@pytest.mark.parametrize("solver", CVXPY_SOLVERS)
def test_the_hinge_is_right_on_every_solver(solver):
    """Both rows lie on their margins at w = (1, 1), and ½‖w‖² = 1."""
    program = formulations.hinge_ridge(cvxsvm.Problem([[0, 0], [1, 1]], [-1, 1], C=10))
    assert 10 * program.solve(solver=solver.upper()) == pytest.approx(1, abs=1e-2)


def test_the_soft_formulations_need_a_finite_C():
    with pytest.raises(cvxsvm.InputError, match="finite C"):
        formulations.hinge_ridge(cvxsvm.Problem(*LINE, C=np.inf))
