"""What the formulations share: their data going in, and a Solution coming out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import cvxpy as cp
import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.constraints import LinearConstraints
from cvxsvm.data.gram import KernelGram, check_square_fits
from cvxsvm.data.matrices import scaled_rows
from cvxsvm.errors import InputError
from cvxsvm.formulations.additions import task_of
from cvxsvm.known_formulations import HINGE
from cvxsvm.losses import Loss
from cvxsvm.options import MEGABYTE
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.task import Additions, Task


@dataclass(frozen=True, eq=False)
class Design:
    """A task as explicit features: X itself under the linear kernel, and otherwise a factor L of K = LLᵀ."""

    features: Matrix
    loss: Loss
    y: Array
    signs: Array
    costs: Array
    total_cost: float  # S
    C: float  # The task's price.
    intercept: bool
    way_back: tuple[Callable[[Solution], Solution], ...]  # In turn, from these coordinates to the task's.
    l1: bool = False
    units: Array | None = None  # The solver's variable is w/units.
    constraints: LinearConstraints | None = None  # With normals in these coordinates.
    additions: Additions | None = None  # Unless the constraints say it all.

    @classmethod
    def of(cls, source: Problem | Task | Design) -> Design:
        if isinstance(source, Design):
            return source
        if isinstance(source, Problem):
            if source.formulation is not None:
                raise InputError("This problem has a formulation of your own, which no other stands for.")
            memory, source = int(source.memory * MEGABYTE), task_of(source.uncentred())
            if isinstance(source.gram, KernelGram):
                check_square_fits(source.row_count, memory, "Writing the whole problem in CVXPY")
        features, linear = source.gram.features(), source.constraints
        if linear is not None and isinstance(source.gram, KernelGram):
            linear = replace(linear, normals=linear.normals @ features.matrix)

        def restore(solution: Solution) -> Solution:
            return solution.but(
                weights=features.weights(solution.weights),
                intercept=float(solution.intercept),
                split=float(solution.split),
            )

        additions = None if source.linearly_constrained else source.additions
        shared = {
            name: getattr(source, name) for name in ("loss", "y", "signs", "costs", "total_cost", "intercept", "l1")
        }
        return cls(
            features.matrix, C=source.price, way_back=(restore,), constraints=linear, additions=additions, **shared
        )

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def Z(self) -> Matrix:
        """Rows yᵢφᵢ, so that the margins are Zw + yb."""
        return scaled_rows(self.features, self.signs)

    @property
    def bounds(self) -> Array:
        return self.C * self.costs

    def restore(self, solution: Solution) -> Solution:
        for step in self.way_back:
            solution = step(solution)
        return solution

    @property
    def capacity(self) -> float:
        """C·S, which is ΣCᵢ over the user's rows."""
        return self.C * self.total_cost

    def of_hinge(self, formulation: str) -> Design:
        if self.loss.name != HINGE:
            raise InputError(f"The {formulation} formulation is the hinge's; for the {self.loss.name} loss use primal.")
        return self

    def finite(self, formulation: str) -> Design:
        if self.C == math.inf:
            raise InputError(f"The {formulation} formulation needs a finite C; C = inf is the hard margin.")
        return self

    def variables(self) -> tuple[Any, Any]:
        """w and b, which without an intercept is the constant 0."""
        b = cp.Variable(name="b") if self.intercept else cp.Constant(0.0)
        return self.in_units(cp.Variable(self.features.shape[1], name="w")), b

    def regulariser(self, w: Any) -> Any:
        """½‖w‖², or ‖w‖₁ if that is the problem's norm."""
        return cp.norm1(w) if self.l1 else cp.sum_squares(w) / 2

    def in_units(self, vector: Any) -> Any:
        if self.units is None:
            return vector
        return self.units * vector if isinstance(vector, np.ndarray) else cp.multiply(self.units, vector)


class Program(cp.Problem):
    """An ordinary ``cvxpy.Problem``, which also knows how to read its solver's answer as a Solution."""

    def __init__(self, objective: Any, constraints: list[Any], design: Design, read: Callable[[float], Solution]):
        super().__init__(objective, constraints)
        self._design, self._read = design, read
        self.scale = 1.0  # Times its value is that of the textbook primal.
        self._added = 0  # How many of the last constraints are the user's own, whose multipliers are not read.

    def __reduce__(self) -> tuple[Any, ...]:
        """``read`` is a closure over the variables, which plain pickling cannot carry. Solvers' caches stay behind."""
        state = self.objective, self.constraints, self._design, self._read, self._added, self.scale, self._outcome()
        return _unpickled, (cloudpickle.dumps(state),)

    def _outcome(self) -> Any:
        """The last solve's values, without the solver's own objects."""
        if (solved := self.solution) is None:
            return None
        return type(solved)(solved.status, solved.opt_val, solved.primal_vars, solved.dual_vars, {})

    def __deepcopy__(self, memo: Any) -> Program:
        return _unpickled(*self.__reduce__()[1])

    def __copy__(self) -> Program:
        """With the same variables."""
        return _assembled(
            self.objective, self.constraints, self._design, self._read, self._added, self.scale, self._outcome()
        )

    def copy(self, args: Any = None, id_objects: Any = None) -> Any:
        """CVXPY calls this with new ``args`` to rewrite a problem, and ``read`` would not know the result."""
        return self.__copy__() if args is None else cp.Problem(*args)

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
        rules: list[Any] = []
        added: list[Any] = []
        if (linear := design.constraints) is not None:
            for equal in np.unique(linear.equal):
                rows = np.flatnonzero(linear.equal == equal)
                side = linear.normals[rows] @ w + linear.slopes[rows] * b
                rules.append((rows, side == linear.levels[rows] if equal else side <= linear.levels[rows]))
        if design.additions is not None:
            added, penalty = design.additions.attach(design.features, w, b, np.zeros(design.n) if xi is None else xi)
            objective = objective if penalty is None else cp.Minimize(objective.expr + penalty / scale)

        def read_all(value: float) -> Solution:
            nu = np.zeros(sum(len(rows) for rows, _ in rules))
            for rows, rule in rules:
                nu[rows] = scale * rule.dual_value
            auxiliary = () if design.additions is None else design.additions.auxiliary_values()
            return read(value).but(constraint_multipliers=nu if rules else None, auxiliary=auxiliary)

        program = cls(objective, [*constraints, *(rule for _, rule in rules), *added], design, read_all)
        program._added, program.scale = len(added), scale
        return program

    def answer(self) -> Solution | None:
        """The arrays that the last solve returned, or None if it returned none."""
        ours = self.constraints[: len(self.constraints) - self._added]
        returned = [variable.value for variable in self.variables()] + [each.dual_value for each in ours]
        if self.value is None or any(array is None for array in returned):
            return None
        return self._design.restore(self._read(float(self.value)))


def _assembled(
    objective: Any, constraints: list[Any], design: Design, read: Any, added: int, scale: float, solved: Any
) -> Program:
    program = Program(objective, constraints, design, read)
    program._added, program.scale = added, scale
    if solved is not None:
        program.unpack(solved)
    return program


def _unpickled(state: bytes) -> Program:
    return _assembled(*cloudpickle.loads(state))
