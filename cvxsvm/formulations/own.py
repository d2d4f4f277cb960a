"""A formulation that the user wrote, as a function of one task's data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from cvxsvm.arrays import Array, Matrix, ReadOnly
from cvxsvm.data.matrices import dense
from cvxsvm.errors import InputError
from cvxsvm.formulations.stated import check_convex, parts_of
from cvxsvm.solution import Solution
from cvxsvm.task import Task


@dataclass(frozen=True, eq=False)
class Data(ReadOnly):
    """What the function receives. Rows of weight 0, and those of other classes than the task's, are left out."""

    features: Matrix  # The prepared rows, or under a kernel a factor L of K = LLᵀ. It may be a sparse array.
    y: Array  # ±1 for classes, and 0 for outliers.
    costs: Array  # Each row's weight.
    C: float
    rows: Array  # Where each stands in the whole data.


class Own:
    """Its variables named w and b are the model."""

    def __init__(self, function: Callable[[Data], Any], task: Task) -> None:
        self._features, once = task.gram.features(), slice(task.row_count)
        arrays = {name: getattr(task, name)[once].copy() for name in ("y", "costs", "rows")}
        self.data = Data(features=self._features.matrix[once].copy(), C=task.C, **arrays)
        self.problem = function(self.data)
        if not isinstance(self.problem, cp.Problem):
            raise InputError(f"The formulation must return a cvxpy.Problem, not a {type(self.problem).__name__}.")
        check_convex(self.problem)
        width = self.data.features.shape[1]
        self._w, self._b = self._named("w", width), self._named("b", 1)
        if self._w is None:
            raise InputError('The formulation needs its weights as cp.Variable(data.features.shape[1], name="w").')
        if self._b is not None and not task.intercept:
            raise InputError("The formulation has a variable b, but the problem was asked to have no intercept.")
        if (
            self._b is None
            and task.intercept
            and any(each.size == 1 for each in self.problem.variables() if each is not self._w)
        ):
            raise InputError(
                'The formulation has no variable named b; name its intercept, as in cp.Variable(name="b"), '
                "or say that it has none with --no-intercept or intercept=False."
            )

        if self._b is not None and self._subtracts_b():
            raise InputError("The formulation has w·x − b, but the model predicts with w·x + b; write it with + b.")

    def _subtracts_b(self) -> bool:
        """Textbooks write it either way. In a term s·(w·x ± b), the slope in w over that in b is ±x."""
        both, direction = {self._w.id, self._b.id}, np.random.default_rng(0).normal(size=self._w.shape)
        parts = [each for each in parts_of(self.problem) if both <= {own.id for own in each.variables()}]
        parts += [each.expr for each in self.problem.constraints if isinstance(each, Inequality | Equality)]
        if not (parts := [each for each in parts if each.is_affine() and not each.is_complex()]):
            return False

        def values(w: Array, b: float) -> Array:
            for variable in self.problem.variables():
                variable.save_value(np.zeros(variable.shape))
            self._w.save_value(w)
            self._b.save_value(np.full(self._b.shape, b))
            return np.concatenate([np.ravel(dense(each.value)) for each in parts])

        start = values(0 * direction, 0.0)
        in_w, in_b = values(direction, 0.0) - start, values(0 * direction, 1.0) - start
        ratios, scores = in_w[in_b != 0] / in_b[in_b != 0], self.data.features @ direction.ravel()
        # Single precision hides the rounding in both.
        plus, minus = (np.isin(np.float32(sign * ratios), np.float32(scores)).sum() for sign in (1, -1))
        return bool(minus > 2 * plus and minus > len(scores) / 2)

    def _named(self, name: str, size: int) -> Any:
        found = [each for each in self.problem.variables() if each.name() == name]
        if len(found) > 1 or any(each.size != size or each.is_complex() for each in found):
            raise InputError(f"The formulation must have one real variable named {name}, of size {size:,}.")
        return found[0] if found else None

    def answer(self) -> tuple[Solution, Array]:
        """The model that stands in the variables, and its f on the features."""
        w, b = np.ravel(self._w.value).astype(float), 0.0 if self._b is None else float(np.squeeze(self._b.value))
        return Solution(self._features.weights(w), b, None), self._features.matrix @ w + b
