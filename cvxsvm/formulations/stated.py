"""Any convex CVXPY problem, as the verifier needs it: in conic form, and evaluated as it was written."""

import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import constraints as kinds
from cvxpy.atoms.atom import Atom
from cvxpy.expressions.leaf import Leaf
from cvxpy.reductions.solution import failure_solution
from scipy import sparse, special

from cvxsvm.arrays import Array
from cvxsvm.conic import Cones, ConicForm
from cvxsvm.data.matrices import dense
from cvxsvm.errors import InputError
from cvxsvm.solution import Price, Reading
from cvxsvm.verifier.conic.duality import is_convex

_LONGEST_TEXT = 60
_LIMITING = "nonneg", "nonpos", "pos", "neg", "bounds"
_SAME_EXPONENT = 1e-15  # As the float 1/3 is to the fraction.
_DCP = "rewrite it with functions whose curvature CVXPY knows, such as cp.sum_squares, cp.norm and cp.pos"


class Statement:
    """See ``verifier.conic.certifying.Stated``. Reading a point leaves it in the problem's variables."""

    def __init__(self, problem: Any) -> None:
        check_convex(problem)
        _check_parts(problem)
        _check_kinds(problem)
        self.problem, self.sign = problem, -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
        try:  # Clarabel's form has no bounds that CVXPY inferred, which can be too tight. The copy has no stale cache.
            data, self._chain, self._inverse = cp.Problem(problem.objective, problem.constraints).get_problem_data(
                cp.CLARABEL, ignore_dpp=True, solver_opts={}
            )
        except (ValueError, cp.SolverError) as error:
            raise InputError(f"CVXPY cannot reduce this problem: {str(error).strip().splitlines()[0]}") from None
        self.form = _form(data, float(self._inverse[-1][cp.settings.OFFSET]))
        objective = problem.objective.expr
        self.least = 0.0 if (self.sign * objective).is_nonneg() else -math.inf
        if not (self.form.c.any() or self.form.curved.any()):
            self.least = self.form.offset
        self._domain = [each for part in _roots(problem) for each in part.domain if each.variables()]

    def place(self, x: Array, y: Array, *, verified: bool = True) -> None:
        """Leave a point in the variables, and its multipliers in the constraints, as if Clarabel had returned it."""
        status = "Solved" if verified else "AlmostSolved"
        reply = SimpleNamespace(status=status, x=x.copy(), z=y.copy(), obj_val=0.0, solve_time=0.0, iterations=0)
        solution = self._chain.invert(reply, self._inverse)
        for variable in self.problem.variables():  # Signs and bounds that were given as attributes hold exactly.
            if variable.attributes["diag"]:  # It comes in a sparse format that cannot be indexed.
                solution.primal_vars[variable.id] = solution.primal_vars[variable.id].toarray()
            elif any(variable.attributes.get(name) for name in _LIMITING):
                solution.primal_vars[variable.id] = variable.project(solution.primal_vars[variable.id])
        with np.errstate(all="ignore"):
            self.problem.unpack(solution)
        solution.opt_val = self.problem.value

    def clear(self, status: str) -> None:
        """Leave no point. ``status`` is CVXPY's "infeasible" or "unbounded", or anything else if neither was shown."""
        for constraint in self.problem.constraints:
            for multiplier in constraint.dual_variables:
                multiplier.save_value(None)
        shown = status in (cp.INFEASIBLE, cp.UNBOUNDED)
        solution = failure_solution(status if shown else cp.settings.INFEASIBLE_OR_UNBOUNDED)
        solution.opt_val = self.sign * solution.opt_val if shown else None
        self.problem.unpack(solution)
        if not shown:
            self.problem._status = cp.SOLVER_ERROR  # CVXPY has no public way to say so.

    @np.errstate(all="ignore")
    def read(self, x: Array, y: Array) -> tuple[float, list[Reading]]:
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            return math.nan, []
        self.place(x, y)
        readings = [_reading(each, written=True) for each in self.problem.constraints]
        return self.sign * float(self.problem.value), readings + [_reading(each) for each in self._domain]


def described(part: Any) -> str:
    """A constraint or an expression in a few words. CVXPY's own text holds all its data."""
    if len(text := " ".join(str(part).split())) <= _LONGEST_TEXT:
        return text
    names = ", ".join(dict.fromkeys(each.name() for each in part.variables()))[:_LONGEST_TEXT]
    size = getattr(part, "size", 1)
    return f"{type(part).__name__} in {names}" + (f", {size:,} rows" if size > 1 else "")


@np.errstate(all="ignore")
def prices(constraints: list[Any], factor: float = 1.0) -> tuple[Price, ...]:
    """Of these constraints, at the point that was placed last."""
    found = []
    for constraint in constraints:
        reading = _reading(constraint, written=True)
        multiplier, breach = np.asarray(factor * reading.multiplier), float(np.max(reading.breach, initial=0.0))
        found.append(Price(described(constraint), multiplier, breach, factor * reading.product))
    return tuple(found)


def _multiplier(constraint: Any) -> Array:
    """That of the constraint's ``_excess``. CVXPY gives none for a constraint between constants."""
    if (value := constraint.dual_variables[0].value) is None:
        return np.zeros(constraint.args[0].shape)
    if not isinstance(constraint, kinds.SOC | kinds.ExpCone):
        return np.asarray(value)
    return np.abs(np.reshape(value, constraint.args[0].shape))


def _excess(constraint: Any) -> Array:
    if isinstance(constraint, kinds.SOC):
        t, v = (np.asarray(side.value) for side in constraint.args)
        return np.linalg.norm(np.atleast_1d(v), axis=constraint.axis if v.ndim == 2 else None) - t
    if isinstance(constraint, kinds.ExpCone):
        x, y, z = (np.asarray(side.value) for side in constraint.args)
        return np.where(np.minimum(y, z) < 0, np.maximum(x, -np.minimum(y, z)), x + special.rel_entr(y, z))
    value = np.asarray(dense(constraint.expr.value))
    return -value if isinstance(constraint, kinds.NonNeg) else value


def _reading(constraint: Any, *, written: bool = False) -> Reading:
    """Unless it is ``written``, it is the domain of a function, such as x ≥ 0 for log x, and has no multiplier."""
    excess = np.array(_excess(constraint))
    multiplier = np.array(_multiplier(constraint)) if written else np.zeros(excess.shape)
    return Reading(excess, multiplier, isinstance(constraint, kinds.Equality | kinds.Zero))


def check_convex(problem: Any) -> None:
    if problem.is_mixed_integer():
        raise InputError("An integer or boolean variable makes the problem not convex; relax it to a bounded real one.")
    if any(parameter.value is None for parameter in problem.parameters()):
        raise InputError("A CVXPY Parameter in the problem has no value; give it one.")
    if not problem.objective.is_dcp():
        raise InputError(f"The objective ({described(problem.objective)}) is not convex by CVXPY's rules; {_DCP}.")
    for number, constraint in enumerate(problem.constraints):
        if not constraint.is_dcp():
            raise InputError(f"Constraint {number} ({described(constraint)}) is not convex by CVXPY's rules; {_DCP}.")


def _check_kinds(problem: Any) -> None:
    if not problem.variables():
        raise InputError("This CVXPY problem has no variables.")
    known = kinds.Equality, kinds.Zero, kinds.Inequality, kinds.NonNeg, kinds.NonPos, kinds.SOC, kinds.ExpCone
    for number, constraint in enumerate(problem.constraints):
        if not isinstance(constraint, known):
            raise _unknown_cone(f"Constraint {number} is of the kind {type(constraint).__name__}")


def _roots(problem: Any) -> list[Any]:
    """The objective, and each side of each constraint."""
    return [problem.objective.expr, *(side for each in problem.constraints for side in each.args)]


def parts_of(problem: Any) -> Iterator[Any]:
    """Every expression in a problem, once."""
    waiting, seen = _roots(problem), set()
    while waiting:
        if id(part := waiting.pop()) not in seen:
            seen.add(id(part))
            waiting += part.args
            yield part


def _check_parts(problem: Any) -> None:
    for part in parts_of(problem):
        if not isinstance(part, Atom | Leaf):
            raise InputError(f"The {type(part).__name__} in this problem hides constraints; write them as its own.")
        if (getattr(part, "approx_error", 0) or 0) > _SAME_EXPONENT and not part.is_constant():
            raise InputError(
                f"CVXPY rounds the exponent in {described(part)}, and so would solve another problem; "
                "give a fraction with a small denominator, or raise max_denom."
            )


def _unknown_cone(cause: str) -> InputError:
    return InputError(
        f"{cause}, and only linear, quadratic, second-order and exponential parts can be certified; "
        "restate it with those, or solve it unchecked with CVXPY itself."
    )


def _form(data: dict[str, Any], offset: float) -> ConicForm:
    dims, c, b, A = data["dims"], data["c"], data["b"].copy(), sparse.csr_array(data["A"])
    cones = Cones(dims.zero, dims.nonneg, tuple(dims.soc), dims.exp)
    if cones.linear + sum(cones.second_order) + 3 * cones.exponential < len(b):
        raise _unknown_cone(f"The problem needs a {'semidefinite' if dims.psd else 'power'} cone")
    no_limit = np.zeros(len(b), dtype=bool)
    no_limit[cones.orthant] = b[cones.orthant] == np.inf
    if no_limit.any():  # Such a row becomes 0 ≤ 1.
        A, b[no_limit] = sparse.diags_array(1.0 - no_limit) @ A, 1.0
    P = sparse.csr_array((len(c), len(c)) if data.get("P") is None else (data["P"] + data["P"].T) / 2)
    P.eliminate_zeros()
    A.eliminate_zeros()
    if not all(np.isfinite(array).all() for array in (P.data, c, A.data, b, offset)):
        raise InputError("The problem holds NaN, or an infinite number that no point can meet.")
    form = ConicForm(P, c, A, b, cones, offset)
    if not is_convex(form):
        raise InputError(
            "A quad_form's matrix is not positive semidefinite, by more than float64's rounding; keep its every digit."
        )
    return form
