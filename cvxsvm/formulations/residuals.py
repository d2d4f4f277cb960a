"""The primals that name each residual: rᵢ = yᵢ − w·φᵢ − b is a constraint, and its multiplier is βᵢ."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp

from cvxsvm.formulations.program import Design, Program
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.task import Task


def squared(data: Design) -> Program:
    """minimise ½‖w‖² + ΣCᵢrᵢ²."""
    return _on_residuals(data, cp.square)


def absolute(data: Design) -> Program:
    """minimise ½‖w‖² + ΣCᵢ|rᵢ|, which is a tube of no width."""
    return _on_residuals(data, cp.abs)


def quantile(data: Design) -> Program:
    """minimise ½‖w‖² + ΣCᵢ max(τrᵢ, (τ − 1)rᵢ)."""
    tau = data.loss.options["quantile"]
    return _on_residuals(data, lambda r: cp.maximum(tau * r, (tau - 1) * r))


def own_loss(data: Design) -> Program:
    """minimise ½‖w‖² + ΣCᵢℓ(rᵢ), for a loss that the user wrote."""
    return _on_residuals(data, data.loss.expression)


def least_squares(problem: Problem | Task | Design) -> Program:
    """Ridge regression, Σsᵢrᵢ² + ‖w‖²/(2C), which is the squared loss over C. On two classes, y is ±1."""
    data = Design.of(problem).finite("ridge")
    return _on_residuals(data, cp.square, scale=data.C)


def _on_residuals(data: Design, loss: Callable[[Any], Any], scale: float = 1.0) -> Program:
    w, b = data.variables()
    r = cp.Variable(data.n, name="r")

    objective = cp.Minimize((data.regulariser(w) + data.bounds @ loss(r)) / scale)
    residuals = data.loss.targets(data.y, data.signs) - data.features @ w - b == r

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, scale * data.signs * residuals.dual_value, scale * value)

    return Program.primal(objective, [residuals], data, read, w, b, cp.abs(r), scale)
