"""The dual when the user adds the constraints Aw + ab ≤ h, whose multipliers are ν.

maximise    Σλᵢ − h·ν − ½‖v‖²
subject to  v = Σλᵢyᵢφᵢ − Aᵀν
            Σλᵢyᵢ = a·ν
            0 ≤ λᵢ ≤ Cᵢ,  and ν ≥ 0 except for an equality
"""

import math

import cvxpy as cp
import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.formulations.program import Design, Program
from cvxsvm.solution import Solution


def constrained_dual(data: Design) -> Program:
    if data.additions is not None or data.constraints is None:
        raise InputError(
            "The dual takes linear constraints only; use the soft or hinge formulation for other additions."
        )
    constraints = data.constraints
    lam, nu = cp.Variable(data.n, name="lam"), cp.Variable(len(constraints), name="nu")
    v = cp.Variable(data.features.shape[1], name="v")

    objective = cp.Maximize(cp.sum(lam) - constraints.levels @ nu - cp.sum_squares(v) / 2)
    expansion = data.in_units(data.Z.T @ lam - constraints.normals.T @ nu) == data.in_units(v)
    balance = data.y @ lam - constraints.slopes @ nu == 0
    box = [lam >= 0] if math.isinf(data.C) else [lam >= 0, lam <= data.bounds]
    signs = [] if constraints.equal.all() else [nu[np.flatnonzero(~constraints.equal)] >= 0]

    def read(value: float) -> Solution:
        w = data.in_units(expansion.dual_value)
        return Solution(w, balance.dual_value, lam.value, value, constraint_multipliers=nu.value)

    return Program(objective, [expansion, balance, *box, *signs], data, read)
