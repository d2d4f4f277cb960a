"""The Lagrangian dual of both margins.

    maximise    Σλᵢ − ½‖v‖²
    subject to  v = Σλᵢyᵢφᵢ             (multiplier w)
                Σλᵢyᵢ = 0               (multiplier b)
                0 ≤ λᵢ ≤ Cᵢ             (no upper bound for the hard margin)

‖v‖² is ΣΣλᵢλⱼyᵢyⱼKᵢⱼ. Naming v avoids the n × n matrix, and its multiplier is a better w than v itself.
"""

import math

import cvxpy as cp

from cvxsvm.errors import InputError
from cvxsvm.formulations.program import Design, Program
from cvxsvm.formulations.signed_dual import signed_dual
from cvxsvm.known_formulations import HINGE
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.task import Task


def dual(problem: Problem | Task | Design) -> Program:
    """The variables are named ``lam`` and ``v``. Other losses, and added constraints, have the signed dual."""
    data = Design.of(problem)
    if data.l1:
        raise InputError("Under the l1 norm the dual is derived from the primal, as solve(formulation='dual') does.")
    if data.loss.name != HINGE or not data.intercept or data.constraints is not None or data.additions is not None:
        return signed_dual(data)
    lam = cp.Variable(data.n, name="lam")
    v = cp.Variable(data.features.shape[1], name="v")

    objective = cp.Maximize(cp.sum(lam) - cp.sum_squares(v) / 2)
    expansion = data.in_units(data.Z.T @ lam) == data.in_units(v)
    balance = data.y @ lam == 0
    box = [lam >= 0] if math.isinf(data.C) else [lam >= 0, lam <= data.bounds]

    def read(value: float) -> Solution:
        return Solution(data.in_units(expansion.dual_value), balance.dual_value, lam.value, value)

    return Program(objective, [expansion, balance, *box], data, read)
