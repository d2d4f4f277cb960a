"""Changes of scale and of variables that leave the problem the same and suit a solver better."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.constraints import LinearConstraints
from cvxsvm.data.matrices import scaled_rows, squared_norms
from cvxsvm.formulations import Design
from cvxsvm.losses import Kind
from cvxsvm.solution import Solution

# A bound this many times the largest multiplier is not reached, and only harms the solver's scaling.
_HEADROOM = 100.0
_MOST_AXES_WITH_CONSTRAINTS = 1000  # Turning makes the constraints dense, which beyond this costs more than it gains.


class Conditioning:
    """Makes β, f and each direction's effect on f about 1. ``multipliers`` and ``unit`` give their sizes, nothing more.

    With β in units of s and f in units of u, the features grow by √(s/u), w is in units of √(su), and the objective in
    units of su. ``rotate`` also centres the features and turns them to their principal axes, so that the units
    whiten them.
    """

    def __init__(self, given: Design, multipliers: Array, unit: float, *, rotate: bool) -> None:
        self.given, self.costs, sizes = given, given.costs, np.abs(multipliers)
        self.size = float(np.max(sizes / given.costs) * np.median(given.costs)) or 1.0
        curved = given.loss.curvatures(given.costs) is not None  # Then each Cᵢ matters, however small its β.
        if given.C < math.inf and sizes.any() and given.constraints is None and not curved:
            self.costs = np.minimum(given.costs, _HEADROOM * sizes.max() / given.C / _nearest_end(given))
        self.movable = given.intercept and given.loss.sums_to_zero
        in_units = given.loss.in_units(unit) if given.constraints is None else None
        self.unit, (loss, steeper) = unit if in_units else 1.0, in_units or (given.loss, 1.0)
        levelled = self.movable and given.loss.kind is Kind.NUMBERS and given.constraints is None
        self.level = float(np.median(given.y)) if levelled else 0.0
        self.centre = np.zeros(given.features.shape[1])
        self.axes: Array | None = None
        features = math.sqrt(self.size / self.unit) * (self._rotated() if rotate else given.features)
        columns = features.T.tocsr() if sparse.issparse(features) else features.T
        units = 1 / np.sqrt(1 + squared_norms(columns) / given.n)
        self.lengths = np.ones(0)
        constraints = None if given.constraints is None else self._of_unit_length(given.constraints, units)
        typical = float(np.median(self.costs))  # The hinge problem divides by C, so its weights are kept near 1 too.
        self.design = replace(
            given,
            features=features,
            loss=loss,
            y=given.y if loss.kind is Kind.CLASSES else (given.y - self.level) / self.unit,
            costs=self.costs / typical,
            total_cost=given.total_cost / typical,
            C=given.C * steeper * typical / self.size,
            way_back=(self.restore, *given.way_back),
            units=units,
            constraints=constraints,
        )

    def _rotated(self) -> Matrix:
        features, constrained = self.given.features, self.given.constraints is not None
        if sparse.issparse(features) or (constrained and features.shape[1] > _MOST_AXES_WITH_CONSTRAINTS):
            return features
        if self.movable:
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
        def resized(value: Any, unit: float = self.size) -> Any:
            return None if value is None else unit * value

        w = math.sqrt(self.size * self.unit) * (solution.weights if self.axes is None else self.axes @ solution.weights)
        mu, nu = resized(solution.slack_multipliers), resized(solution.constraint_multipliers)
        return solution.but(
            weights=w,
            intercept=float(self.unit * solution.intercept + self.level - w @ self.centre),
            split=self.unit * solution.split,
            slacks=resized(solution.slacks, self.unit),
            multipliers=resized(solution.multipliers),
            value=resized(solution.value, self.size * self.unit),
            slack_multipliers=None if mu is None else mu + self.given.C * (self.given.costs - self.costs),
            constraint_multipliers=None if nu is None else nu / self.lengths,
        )


def _nearest_end(given: Design) -> float:
    """The end of a box that is nearest 0 without being 0, for Cᵢ = 1."""
    ends = np.abs(given.loss.box(given.signs, np.ones(given.n)))
    return float(ends[ends > 0].min())
