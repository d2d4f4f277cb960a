"""The primals of regression with a tube.

|yᵢ − fᵢ| ≤ ε + ξᵢ is two constraints, so each row stands twice: with the sign + for y − f, and then with − for f − y.
Their slacks are the textbook's ξ and ξ*, and their multipliers its α and α*.
"""

from typing import Any

import cvxpy as cp

from cvxsvm.formulations.program import Design, Program
from cvxsvm.solution import Solution


def _errors(data: Design, w: Any, b: Any) -> Any:
    return cp.multiply(data.signs, data.y - data.features @ w - b)


def epsilon(data: Design) -> Program:
    """minimise ½‖w‖² + ΣCᵢξᵢ  subject to  ±(yᵢ − fᵢ) ≤ ε + ξᵢ,  ξᵢ ≥ 0."""
    w, b = data.variables()
    xi = cp.Variable(data.n, name="xi")

    objective = cp.Minimize(data.regulariser(w) + data.bounds @ xi)
    tube = _errors(data, w, b) <= data.loss.options["epsilon"] + xi
    slacks = xi >= 0

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, tube.dual_value, value, xi.value, slacks.dual_value)

    return Program.primal(objective, [tube, slacks], data, read, w, b, xi)


def squared_epsilon(data: Design) -> Program:
    """minimise ½‖w‖² + ΣCᵢξᵢ²  subject to  ±(yᵢ − fᵢ) ≤ ε + ξᵢ."""
    w, b = data.variables()
    xi = cp.Variable(data.n, name="xi")

    objective = cp.Minimize(data.regulariser(w) + data.bounds @ cp.square(xi))
    tube = _errors(data, w, b) <= data.loss.options["epsilon"] + xi

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, tube.dual_value, value, xi.value)

    return Program.primal(objective, [tube], data, read, w, b, xi)


def nu_epsilon(data: Design) -> Program:
    """minimise ½‖w‖² + CνSε + ΣCᵢξᵢ  subject to  ±(yᵢ − fᵢ) ≤ ε + ξᵢ,  ξᵢ ≥ 0. A negative ε never pays."""
    w, b = data.variables()
    xi, width, nu = cp.Variable(data.n, name="xi"), cp.Variable(name="epsilon"), data.loss.options["nu"]

    objective = cp.Minimize(data.regulariser(w) + nu * data.capacity * width + data.bounds @ xi)
    tube = _errors(data, w, b) <= width + xi
    slacks = xi >= 0

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, tube.dual_value, value, xi.value, slacks.dual_value, split=width.value)

    return Program.primal(objective, [tube, slacks], data, read, w, b, xi)
