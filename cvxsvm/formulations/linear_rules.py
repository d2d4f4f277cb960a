"""A user's linear constraints as plain matrices, which the verifier can certify and the dual can use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.constraints import Equality, Inequality, NonNeg, Zero
from scipy import sparse

from cvxsvm.arrays import Array, Matrix

# Matrices that are right reproduce the expression to within the rounding of a long sum.
_SAME_VALUE = 1e-10


@dataclass(frozen=True, eq=False)
class Rule:
    """Σ matrices[k]·variables[k] + constant is at most, or equal to, zero."""

    matrices: list[Matrix]
    constant: Array
    equal: bool
    shape: tuple[int, ...]
    owner: int = 0  # Which of the user's constraints it is, or is one side of.

    @property
    def kept(self) -> Array:
        """Not the rows whose level is +inf, which is how a user leaves a weight unbounded."""
        return (self.constant != -np.inf) | self.equal


def linear_rules(constraints: Sequence[Any], variables: Sequence[Any]) -> list[Rule] | None:
    """None unless every constraint is linear in ``variables`` alone."""
    rules = []
    for owner, constraint in enumerate(constraints):
        known = {each.id for each in constraint.variables()} <= {each.id for each in variables}
        if not known or (sides := _affine_sides(constraint)) is None:
            return None
        for expression, equal in sides:
            if (rule := _rule(expression, equal, variables)) is None:
                return None
            rules.append(replace(rule, owner=owner))
    return rules


def _affine_sides(constraint: Any) -> list[tuple[Any, bool]] | None:
    """The constraint as real affine expressions that are at most, or equal to, zero."""
    if isinstance(constraint, Equality | Zero | Inequality | NonNeg) and _real_affine(constraint.expr):
        sign = -1 if isinstance(constraint, NonNeg) else 1
        return [(sign * constraint.expr, isinstance(constraint, Equality | Zero))]
    if isinstance(constraint, Inequality):
        left, right = constraint.args
        two_sided = isinstance(left, cp.abs) or (isinstance(left, cp.norm_inf) and left.axis is None)
        if two_sided and _real_affine(left.args[0]) and _real_affine(right):
            return [(left.args[0] - right, False), (-left.args[0] - right, False)]
    return None


def _real_affine(expression: Any) -> bool:
    return expression.is_affine() and not any(each.is_complex() for each in expression.constants())


@np.errstate(all="ignore")
def _rule(expression: Any, equal: bool, variables: Sequence[Any]) -> Rule | None:
    """CVXPY's ``grad`` is not right for all that it calls affine, so the matrices are tried at a random point."""
    for variable in variables:
        variable.value = np.zeros(variable.shape)
    constant = np.ravel(expression.value, order="F").astype(float)
    try:
        gradients = {variable.id: gradient for variable, gradient in _without_first_powers(expression).grad.items()}
        matrices = [_matrix(gradients, variable, expression.size) for variable in variables]
    except NotImplementedError, TypeError, ValueError:
        return None
    random, expected, sizes = np.random.default_rng(0), constant, np.abs(constant)
    for variable, matrix in zip(variables, matrices):
        variable.value = random.normal(size=variable.shape)
        expected = expected + matrix @ np.ravel(variable.value)
        sizes = sizes + abs(matrix) @ np.abs(np.ravel(variable.value))
    # A row that holds NaN or an infinite number passes here, and is dealt with by name later.
    wrong = np.abs(np.ravel(expression.value, order="F") - expected) > _SAME_VALUE * sizes
    return None if wrong.any() else Rule(matrices, constant, equal, expression.shape)


def _matrix(gradients: dict[int, Any], variable: Any, size: int) -> Matrix:
    if variable.id not in gradients:
        return sparse.csr_array((size, variable.size))
    gradient = gradients[variable.id]
    if gradient is None:
        raise ValueError("CVXPY has no gradient here.")
    gradient = gradient if sparse.issparse(gradient) else np.reshape(gradient, (variable.size, size))
    return sparse.csr_array(gradient.T, dtype=float)


def _without_first_powers(expression: Any) -> Any:
    """x**1 is affine, but its gradient is that of a power, which is taken as 0 unless x is positive."""
    if not expression.args or expression.is_constant():
        return expression
    parts = list(map(_without_first_powers, expression.args))
    return expression.copy(parts) if isinstance(expression, AffAtom) else parts[0]
