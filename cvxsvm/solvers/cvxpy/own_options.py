"""The options that a user gives a solver, which are tried before any work is done."""

from collections.abc import Mapping, Sequence
from typing import Any

from cvxsvm.errors import InputError
from cvxsvm.solvers.cvxpy.calling import trial


def checked(given: Any, solvers: Sequence[str]) -> dict[str, dict[str, Any]]:
    """``given`` is such as {"osqp": {"max_iter": 500}} or {"osqp.max_iter": 500}. One solver need not be named."""
    if not isinstance(given, Mapping):
        raise InputError(f"solver_options must be such as {{'osqp': {{'max_iter': 500}}}}, not {given!r}.")
    found: dict[str, dict[str, Any]] = {}
    for key, value in given.items():
        solver, _, name = (str(key), "", "") if isinstance(value, Mapping) else str(key).partition(".")
        if not name and not isinstance(value, Mapping):
            if len(solvers) != 1:
                raise InputError(f"Say which CVXPY solver the option {key!r} is for, as in osqp.{key}.")
            solver, name = solvers[0], str(key)
        if (solver := solver.strip().lower()) not in solvers:
            raise InputError(f"An option is given for {solver!r}, which is not among this job's CVXPY solvers.")
        found.setdefault(solver, {}).update({name: value} if name else value)
    for solver, own in found.items():
        for name, value in own.items():
            if (message := trial(solver, {name: value}).message) and not trial(solver, {}).message:
                raise InputError(f"{solver} does not take the option {name}={value!r}: {message}.")
    return found
