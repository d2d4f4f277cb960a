"""What the formulations share: their data going in, and a Solution coming out."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import KernelGram, check_square_fits
from cvxsvm.data.matrices import scaled_rows
from cvxsvm.errors import InputError
from cvxsvm.formulations.additions import task_of
from cvxsvm.limits import Limits
from cvxsvm.options import MEGABYTE
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.task import Task


@dataclass(frozen=True, eq=False)
class Design:
    """A task as explicit features: X itself under the linear kernel, and otherwise a factor L of K = LLᵀ."""

    features: Matrix
    y: Array
    costs: Array
    C: float
    restore: Callable[[Solution], Solution]  # From these coordinates back to the task's.
    units: Array | None = None  # The solver's variable is w/units.
    limits: Limits | None = None  # With normals in these coordinates.
    additions: Any = None

    @classmethod
    def of(cls, source: Problem | Task | Design) -> Design:
        if isinstance(source, Design):
            return source
        if isinstance(source, Problem):
            memory, source = int(source.memory * MEGABYTE), task_of(source.uncentred())
            if isinstance(source.gram, KernelGram):
                check_square_fits(len(source), memory, "Writing the whole problem in CVXPY")
        features, limits = source.gram.features(), source.limits
        if limits is not None and isinstance(source.gram, KernelGram):
            limits = replace(limits, normals=limits.normals @ features.matrix)

        def restore(solution: Solution) -> Solution:
            return solution.but(weights=features.weights(solution.weights), intercept=float(solution.intercept))

        return cls(features.matrix, source.signs, source.costs, source.C, restore, None, limits, source.additions)

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def Z(self) -> Matrix:
        """Rows yᵢφᵢ, so that the margins are Zw + yb."""
        return scaled_rows(self.features, self.y)

    @property
    def bounds(self) -> Array:
        return self.C * self.costs

    def finite(self, formulation: str) -> Design:
        if self.C == math.inf:
            raise InputError(f"The {formulation} formulation needs a finite C; C = inf is the hard margin.")
        return self

    def variables(self) -> tuple[Any, Any]:
        """w and b."""
        return self.in_units(cp.Variable(self.features.shape[1], name="w")), cp.Variable(name="b")

    def in_units(self, vector: Any) -> Any:
        if self.units is None:
            return vector
        return self.units * vector if isinstance(vector, np.ndarray) else cp.multiply(self.units, vector)


class Program(cp.Problem):
    """An ordinary ``cvxpy.Problem``, which also knows how to read its solver's answer as a Solution."""

    def __init__(self, objective: Any, constraints: list[Any], design: Design, read: Callable[[float], Solution]):
        super().__init__(objective, constraints)
        self._design, self._read = design, read
        self.added: list[Any] = []  # The user's constraints that are not plain matrices,
        self.penalty: Any = None  # and their penalty.

    @classmethod
    def primal(
        cls,
        objective: Any,
        constraints: list[Any],
        design: Design,
        read: Callable[[float], Solution],
        w: Any,
        b: Any,
        xi: Any = None,
        scale: float = 1.0,
    ) -> Program:
        """With the user's additions. ``scale`` times the objective is on the scale ½‖w‖² + ΣCᵢξᵢ."""
        rules, added, penalty = [], [], None
        if (limits := design.limits) is not None:
            for equal in np.unique(limits.equal):
                rows = np.flatnonzero(limits.equal == equal)
                side = limits.normals[rows] @ w + limits.slopes[rows] * b
                rules.append((rows, side == limits.levels[rows] if equal else side <= limits.levels[rows]))
        if design.additions is not None:
            slacks = cp.pos(1 - sparse.csr_array(design.Z) @ w - design.y * b) if xi is None else xi
            added, penalty = design.additions(design.features, w, b, slacks)
            objective = objective if penalty is None else cp.Minimize(objective.expr + penalty / scale)

        def read_all(value: float) -> Solution:
            nu = np.zeros(sum(len(rows) for rows, _ in rules))
            for rows, rule in rules:
                nu[rows] = scale * rule.dual_value
            return read(value).but(limit_multipliers=nu if rules else None)

        program = cls(objective, [*constraints, *(rule for _, rule in rules), *added], design, read_all)
        program.added, program.penalty = added, penalty
        return program

    def answer(self) -> Solution | None:
        """The arrays that the last solve returned, or None if it returned none."""
        returned = [variable.value for variable in self.variables()] + [
            c.dual_value for c in self.constraints[: len(self.constraints) - len(self.added)]
        ]
        if any(array is None for array in returned):
            return None
        return self._design.restore(self._read(float(self.value)))
