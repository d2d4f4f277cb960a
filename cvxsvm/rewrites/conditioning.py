"""Changes of scale and of variables that leave the problem the same and suit a solver better."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.constraints import LinearConstraints
from cvxsvm.data.matrices import scaled_rows, squared_norms
from cvxsvm.formulations import Design
from cvxsvm.solution import Solution

# A bound this many times the largest multiplier is not reached, and only harms the solver's scaling.
_HEADROOM = 100.0
_MOST_AXES_WITH_CONSTRAINTS = 1000  # Turning makes the constraints dense, which beyond this costs more than it gains.


class Conditioning:
    """Makes λ, and each direction's effect on the margins, about 1. ``multipliers`` give the size of λ, nothing more.

    Scaling the features by s divides w by s, and C, λ and the objective by s². ``rotate`` also centres the features
    and turns them to their principal axes, so that the units whiten them.
    """

    def __init__(self, given: Design, multipliers: Array, *, rotate: bool) -> None:
        self.given, self.costs = given, given.costs
        self.size = float(np.max(multipliers / given.costs) * np.median(given.costs)) or 1.0
        if given.C < math.inf and multipliers.any() and given.constraints is None:
            self.costs = np.minimum(given.costs, _HEADROOM * multipliers.max() / given.C)
        self.centre = np.zeros(given.features.shape[1])
        self.axes: Array | None = None
        features = math.sqrt(self.size) * (self._rotated() if rotate else given.features)
        columns = features.T.tocsr() if sparse.issparse(features) else features.T
        units = 1 / np.sqrt(1 + squared_norms(columns) / given.n)
        self.lengths = np.ones(0)
        constraints = None if given.constraints is None else self._of_unit_length(given.constraints, units)
        typical = float(np.median(self.costs))  # The hinge problem divides by C, so its weights are kept near 1 too.
        self.design = replace(
            given,
            features=features,
            costs=self.costs / typical,
            C=given.C * typical / self.size,
            way_back=(self.restore, *given.way_back),
            units=units,
            constraints=constraints,
        )

    def _rotated(self) -> Matrix:
        features, constrained = self.given.features, self.given.constraints is not None
        if sparse.issparse(features) or (constrained and features.shape[1] > _MOST_AXES_WITH_CONSTRAINTS):
            return features
        self.centre = features.mean(axis=0)
        # A constraint can push w out of the rows' span, so then every axis is kept.
        complete = constrained and self.given.n < features.shape[1]
        self.axes = np.linalg.svd(features - self.centre, full_matrices=complete)[2].T
        return (features - self.centre) @ self.axes

    def _of_unit_length(self, constraints: LinearConstraints, units: Array) -> LinearConstraints:
        normals = replace(constraints, normals=sparse.csr_array(constraints.normals)).centred(self.centre).normals
        normals = sparse.csr_array(normals if self.axes is None else normals @ self.axes) * math.sqrt(self.size)
        lengths = np.sqrt(squared_norms(normals @ sparse.diags_array(units)) + constraints.slopes**2)
        self.lengths = lengths = np.where(lengths > 0, lengths, 1.0)
        slopes, levels = constraints.slopes / lengths, constraints.levels / lengths
        return LinearConstraints(scaled_rows(normals, 1 / lengths), slopes, levels, constraints.equal)

    def restore(self, solution: Solution) -> Solution:
        def resized(value: Any) -> Any:
            return None if value is None else self.size * value

        w = math.sqrt(self.size) * (solution.weights if self.axes is None else self.axes @ solution.weights)
        mu, nu = resized(solution.slack_multipliers), resized(solution.constraint_multipliers)
        return solution.but(
            weights=w,
            intercept=float(solution.intercept - w @ self.centre),
            multipliers=resized(solution.multipliers),
            value=resized(solution.value),
            slack_multipliers=None if mu is None else mu + self.given.C * (self.given.costs - self.costs),
            constraint_multipliers=None if nu is None else nu / self.lengths,
        )
