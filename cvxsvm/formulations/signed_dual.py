"""The dual of every loss, with the user's constraints Aw + ab ≤ h if there are any.

    maximise    Σ targetᵢβᵢ − ½Σdᵢβᵢ² − ½‖v‖² − h·ν
    subject to  v = Σβᵢφᵢ − Aᵀν                         (multiplier w)
                Σβᵢ = total + a·ν, for each group       (multiplier b)
                lowᵢ ≤ βᵢ ≤ highᵢ,  and ν ≥ 0 except for an equality

The variable ``lam`` holds signᵢ·βᵢ: λ for classes, and for a tube the multipliers of each side in turn.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.formulations.program import Design, Program
from cvxsvm.solution import Solution
from cvxsvm.verifier.intercept import intercept_and_split


def signed_dual(data: Design) -> Program:
    if data.additions is not None:
        raise InputError("The dual takes linear constraints only; use a primal formulation for other additions.")
    loss, lam, v = data.loss, cp.Variable(data.n, name="lam"), cp.Variable(data.features.shape[1], name="v")
    beta = cp.multiply(data.signs, lam)
    nu, pull, share, price, prices = _added(data)

    gain = loss.targets(data.y, data.signs) @ beta - cp.sum_squares(v) / 2 - price
    if (d := loss.curvatures(data.bounds)) is not None:
        gain -= cp.sum_squares(cp.multiply(np.sqrt(d), beta)) / 2
    expansion = data.in_units(data.Z.T @ lam - pull) == data.in_units(v)
    totals = loss.totals(data.capacity) if data.intercept else ()
    groups = [data.signs > 0, data.signs < 0] if len(totals) == 2 else [np.ones(data.n, dtype=bool)]
    balances = [(rows * data.signs) @ lam - share / len(totals) == total for rows, total in zip(groups, totals)]
    low, high = loss.box(data.signs, data.bounds)
    box = [beta[rows] >= low[rows] for rows in _finite(low)] + [beta[rows] <= high[rows] for rows in _finite(high)]

    def read(value: float) -> Solution:
        b, split = intercept_and_split([each.dual_value / loss.value_factor for each in balances])
        w = data.in_units(expansion.dual_value) / loss.value_factor
        return Solution(w, b, lam.value, value, constraint_multipliers=None if nu is None else nu.value, split=split)

    return Program(cp.Maximize(loss.value_factor * gain), [expansion, *balances, *box, *prices], data, read)


def _added(data: Design) -> tuple[Any, Any, Any, Any, list[Any]]:
    """ν, Aᵀν, a·ν, h·ν, and the constraints on ν."""
    if (added := data.constraints) is None:
        return None, 0.0, 0.0, 0.0, []
    nu = cp.Variable(len(added), name="nu")
    signs = [] if added.equal.all() else [nu[np.flatnonzero(~added.equal)] >= 0]
    return nu, added.normals.T @ nu, added.slopes @ nu, added.levels @ nu, signs


def _finite(ends: Any) -> list[Any]:
    """The rows whose box has this end, unless none has."""
    return [np.flatnonzero(np.isfinite(ends))] if np.isfinite(ends).any() else []
