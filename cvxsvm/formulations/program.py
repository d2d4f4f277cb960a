"""What the formulations share: their data going in, and a Solution coming out."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import KernelGram, check_square_fits
from cvxsvm.data.matrices import scaled_rows
from cvxsvm.errors import InputError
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

    @classmethod
    def of(cls, source: Problem | Task | Design) -> Design:
        if isinstance(source, Design):
            return source
        if isinstance(source, Problem):
            memory, source = int(source.memory * MEGABYTE), source.uncentred().task()
            if isinstance(source.gram, KernelGram):
                check_square_fits(len(source), memory, "Writing the whole problem in CVXPY")
        features = source.gram.features()
        return cls(
            features.matrix, source.signs, source.costs, source.C, lambda s: s.but(weights=features.weights(s.weights))
        )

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

    def answer(self) -> Solution | None:
        """The arrays that the last solve returned, or None if it returned none."""
        returned = [variable.value for variable in self.variables()] + [c.dual_value for c in self.constraints]
        if any(array is None for array in returned):
            return None
        return self._design.restore(self._read(float(self.value)))
