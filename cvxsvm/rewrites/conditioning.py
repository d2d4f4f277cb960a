"""Changes of scale and of variables that leave the problem the same and suit a solver better."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.constraints import LinearConstraints
from cvxsvm.data.matrices import scaled_rows, squared_norms
from cvxsvm.formulations import Design
from cvxsvm.solution import Solution

# A bound this many times the largest multiplier is not reached, and only harms the solver's scaling.
_HEADROOM = 100.0


def conditioned(design: Design, multipliers: Array, *, rotate: bool) -> Design:
    """Make λ, and each direction's effect on the margins, about 1. ``multipliers`` give the size of λ, nothing more.

    Scaling the features by s divides w by s, and C, λ and the objective by s². ``rotate`` also centres the features
    and turns them to their principal axes, so that the units whiten them.
    """
    size = float(np.max(multipliers / design.costs) * np.median(design.costs)) or 1.0
    costs = design.costs
    if design.C < math.inf and multipliers.any() and design.constraints is None:
        costs = np.minimum(costs, _HEADROOM * multipliers.max() / design.C)
    features, centre, axes = design.features, np.zeros(design.features.shape[1]), None
    if rotate and not sparse.issparse(features) and (design.constraints is None or features.shape[1] <= 1000):
        centre = features.mean(axis=0)
        # A constraint can push w out of the rows' span, so then every axis is kept.
        complete = design.constraints is not None and design.n < features.shape[1]
        axes = np.linalg.svd(features - centre, full_matrices=complete)[2].T
        features = (features - centre) @ axes
    features = features * math.sqrt(size)
    columns = features.T.tocsr() if sparse.issparse(features) else features.T
    units = 1 / np.sqrt(1 + squared_norms(columns) / design.n)
    constraints, lengths = design.constraints, np.ones(0)
    if constraints is not None:
        normals = replace(constraints, normals=sparse.csr_array(constraints.normals)).centred(centre).normals
        normals = sparse.csr_array(normals if axes is None else normals @ axes) * math.sqrt(size)
        lengths = np.sqrt(squared_norms(normals @ sparse.diags_array(units)) + constraints.slopes**2)
        lengths[lengths == 0] = 1.0
        constraints = LinearConstraints(
            scaled_rows(normals, 1 / lengths),
            constraints.slopes / lengths,
            constraints.levels / lengths,
            constraints.equal,
        )
    # The hinge problem divides by C, so keep its weights near 1 too.
    typical = float(np.median(costs))

    def restore(solution: Solution) -> Solution:
        w = math.sqrt(size) * (solution.weights if axes is None else axes @ solution.weights)
        others = solution.slack_multipliers
        return design.restore(
            Solution(
                w,
                float(solution.intercept - w @ centre),
                None if solution.multipliers is None else size * solution.multipliers,
                None if solution.value is None else size * solution.value,
                solution.slacks,
                None if others is None else size * others + design.C * (design.costs - costs),
                None if solution.constraint_multipliers is None else size * solution.constraint_multipliers / lengths,
            )
        )

    return Design(features, design.y, costs / typical, design.C * typical / size, restore, units, constraints)
