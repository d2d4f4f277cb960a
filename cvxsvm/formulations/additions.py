"""The user's own constraints and penalty. Their functions run once, and what they wrote is kept to be checked."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Constraint
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.constraints import LinearConstraints
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.formulations import stated
from cvxsvm.formulations.linear_rules import Rule, linear_rules
from cvxsvm.problem import Problem
from cvxsvm.solution import Price
from cvxsvm.task import Task

# A sum of coefficients this small beside its terms is a difference of means, which has no b in it.
_CANCELLED = 1e-13


class Variables:
    """What a ``constraints`` or ``penalty`` function receives.

    ``w``, ``b``, ``decisions`` (f on every input row) and ``xi`` (each row's slack) are CVXPY expressions. ``X`` holds
    the rows, ``y`` is ±1 or the target, and ``costs`` is each row's weight. Both are 0 for a row that takes no part.
    """

    def __init__(self, problem: Problem, task: Task) -> None:
        rows, columns = problem.X.shape
        self.X, self.y, self.costs = problem.X, np.zeros(rows), np.zeros(rows)
        self.y[task.rows], self.costs[task.rows] = task.y, task.costs
        self._w = cp.Variable(columns, name="w") if isinstance(task.gram, LinearGram) else None
        self.b = cp.Variable(name="b")
        self.decisions, self.xi = cp.Variable(rows, name="decisions"), cp.Variable(rows, name="xi")

    @property
    def w(self) -> Any:
        if self._w is None:
            raise InputError("w has coordinates under the linear kernel only; constrain v.decisions or v.b instead.")
        return self._w


class Written:
    """The additions of one task; see ``task.Additions``."""

    def __init__(self, problem: Problem, task: Task) -> None:
        self.X, self.variables = problem.X, Variables(problem, task)
        self.placed = sparse.eye_array(len(problem.codes), format="csr")[task.rows].T
        self.copies = task.loss.copies  # A row's slacks add up, but its f is the same in each.
        self.squared_slacks = task.curvatures is not None
        self.constraints, self.penalty = _expressions(problem, self.variables)
        v = self.variables
        self.w = v.w if isinstance(task.gram, LinearGram) else cp.Variable(1)
        expressions = self.constraints if self.penalty is None else [*self.constraints, self.penalty]
        self.used = {variable.id: variable for each in expressions for variable in each.variables()}
        ours = {each.id for each in (self.w, v.b, v.decisions, v.xi)}
        self.auxiliary = [variable for number, variable in self.used.items() if number not in ours]
        self.uses_slacks, self.explicit = v.xi.id in self.used, isinstance(task.gram, LinearGram)
        if not self.explicit and task.row_count < len(problem.codes) and v.decisions.id in self.used:
            raise InputError(
                "Under a kernel, v.decisions needs every row in the task: two classes, and no weight of 0."
            )
        self.rules = linear_rules(self.constraints, [self.w, v.b, v.decisions]) if self.penalty is None else None
        self.linear = self.rules is not None

    def attach(self, features: Any, w: Any, b: Any, slacks: Any) -> tuple[list[Any], Any]:
        v = self.variables
        links, floors = [(self.w, w), (v.b, b)], []
        if self.uses_slacks:
            if isinstance(slacks, cp.Expression) and not slacks.is_affine():
                raise InputError("This loss has no slacks, so v.xi has no meaning; use v.y - v.decisions.")
            links.append((v.xi, self.placed @ slacks))
            # A squared slack needs no such bound by itself, but here one below 0 would pay for the others.
            floors = [slacks >= 0] if self.squared_slacks else []
        if v.decisions.id in self.used:
            links.append((v.decisions, (self.X if self.explicit else self.placed @ features / self.copies) @ w + b))
        ties = [own == value for own, value in links if own.id in self.used]
        return [*self.constraints, *ties, *floors], self.penalty

    def prices(self, multipliers: Array | None, factor: float = 1.0) -> tuple[Price, ...]:
        if self.rules is None or multipliers is None:
            return stated.prices(self.constraints, factor)
        found = [np.zeros(each.shape) for each in self.constraints]
        start = len(multipliers) - sum(int(rule.kept.sum()) for rule in self.rules)  # The signs come first.
        for rule in self.rules:
            own, count = np.zeros(len(rule.kept)), int(rule.kept.sum())
            own[rule.kept], start = multipliers[start : start + count], start + count
            own = own.reshape(rule.shape, order="F")
            found[rule.owner] += own if own.shape == found[rule.owner].shape else own.sum()  # As for a norm_inf.
        return tuple(Price(stated.described(each), own) for each, own in zip(self.constraints, found))

    def auxiliary_values(self) -> tuple[Array, ...]:
        return tuple(variable.value for variable in self.auxiliary)

    def evaluate(
        self, *, weights: Array, intercept: float, decisions: Array, slacks: Array, auxiliary: tuple[Array, ...]
    ) -> tuple[float, float]:
        v = self.variables
        values = [(v.b, np.array(intercept)), (v.xi, self.placed @ slacks), *zip(self.auxiliary, auxiliary)]
        if self.explicit:
            values.append((self.w, weights))
        if v.decisions.id in self.used:
            own = self.X @ weights + intercept if self.explicit else self.placed @ decisions / self.copies
            values.append((v.decisions, own))
        if len(auxiliary) < len(self.auxiliary) or not all(np.isfinite(value).all() for _, value in values):
            return np.nan, np.nan
        for variable, value in values:
            variable.project_and_assign(value)
        penalty = 0.0 if self.penalty is None else float(np.squeeze(self.penalty.value))
        return penalty, float(np.max([0.0, *map(_breach, self.constraints)]))


def _breach(constraint: Any) -> float:
    """Relative to the size of what the constraint compares, or to 1 if that is smaller."""
    sides = [np.abs(side.value) for side in constraint.args]
    size = max(float(np.max(side, initial=1.0, where=np.isfinite(side))) for side in sides)
    return float(np.max(constraint.violation())) / size


def task_of(problem: Problem, number: int | None = None) -> Task:
    """A task with the user's additions, which are also its ``constraints`` if they are all linear constraints."""
    task = problem.task(number)
    if problem.constraints is None and problem.penalty is None:
        return task
    written = Written(problem, task)
    if written.rules is None:
        return replace(problem.uncentred().task(number), additions=written)
    constraints = LinearConstraints.joined(
        [task.constraints, *(_as_matrices(rule, problem, task) for rule in written.rules)]
    )
    return replace(task, constraints=constraints, additions=None if constraints is None else written)


def _expressions(problem: Problem, variables: Variables) -> tuple[list[Any], Any]:
    constraints = [] if problem.constraints is None else _called(problem.constraints, variables)
    constraints = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    for number, constraint in enumerate(constraints):
        if not isinstance(constraint, Constraint):
            raise InputError(
                f"Constraint {number} is a {type(constraint).__name__}, not a CVXPY constraint like v.w >= 0."
            )
    penalty = None if problem.penalty is None else _called(problem.penalty, variables)
    if penalty is not None and not (isinstance(penalty, cp.Expression) and penalty.is_scalar() and penalty.is_real()):
        raise InputError("The penalty must be one CVXPY expression of a single number, such as cp.norm1(v.w).")
    if penalty is not None and not penalty.is_convex():
        raise InputError(f"The penalty ({str(penalty)[:80]}) is not convex by CVXPY's rules.")
    stated.check_convex(cp.Problem(cp.Minimize(0 if penalty is None else penalty), constraints))
    return constraints, penalty


def _called(function: Any, variables: Variables) -> Any:
    try:
        return function(variables)
    except IndexError as error:
        raise InputError(
            f"A constraint or the penalty has an index that does not fit v, which has {len(variables.y):,} rows "
            f"({error}). In a fold it has only that fold's rows, so choose rows by v.X and v.y."
        ) from error


def _as_matrices(rule: Rule, problem: Problem, task: Task) -> LinearConstraints:
    """In the task's terms."""
    on_w, on_b, on_decisions = rule.matrices
    slopes = on_b.toarray().ravel() + on_decisions.sum(axis=1)
    slopes[np.abs(slopes) <= _CANCELLED * abs(on_decisions).sum(axis=1)] = 0
    equal = np.full(len(slopes), rule.equal)
    if isinstance(task.gram, LinearGram):
        normals = on_w + sparse.csr_array(on_decisions @ problem.X)
        constraints = LinearConstraints(normals, slopes, -rule.constant, equal).centred(task.gram.centre)
    else:
        constraints = LinearConstraints(on_decisions[:, task.rows] / task.loss.copies, slopes, -rule.constant, equal)
    kept = rule.kept
    constraints = LinearConstraints(
        constraints.normals[kept], constraints.slopes[kept], constraints.levels[kept], constraints.equal[kept]
    )
    if not all(
        np.isfinite(array).all() for array in (constraints.normals.data, constraints.slopes, constraints.levels)
    ):
        raise InputError("A constraint holds NaN, or an infinite number that no w and b can meet.")
    constraints.normals.eliminate_zeros()
    return constraints
