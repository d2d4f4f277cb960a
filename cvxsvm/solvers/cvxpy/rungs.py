"""One way to ask a solver: the shape that the problem is given, and how tight the solver's tolerances are."""

import math
from dataclasses import dataclass
from typing import Any

from cvxsvm.options import CVXPY_TOL, SOLVERS_SHARE, Options
from cvxsvm.solvers.registry import dialect_of

AS_GIVEN, AS_WRITTEN, RESCALED, WHITENED = "as given", "as written", "rescaled", "whitened"


@dataclass(frozen=True)
class Rung:
    form: str
    tighter: float | None  # The solver's tolerance over ours, or None for CVXPY's defaults.
    careful: bool = False

    def accuracy(self, options: Options) -> float | None:
        return None if self.tighter is None else min(options.tol, CVXPY_TOL) * self.tighter

    def tightens(self, solver: str, options: Options) -> bool:
        """Whether we set the solver's tolerances, which the user may have done instead."""
        names, own = dialect_of(solver).tolerances, options.solver_options.get(solver, {})
        return self.tighter is not None and bool(names) and not any(name in own for name in names)

    def settings(self, solver: str, options: Options, most_iterations: float = math.inf) -> dict[str, Any]:
        accuracy = self.accuracy(options)
        return {} if accuracy is None else dialect_of(solver).settings(accuracy, self.careful, most_iterations)

    def described(self, solver: str, options: Options) -> str:
        if (accuracy := self.accuracy(options)) is None:
            return f"{AS_WRITTEN}, {'your options' if solver in options.solver_options else 'defaults'}"
        tolerance = max(accuracy, dialect_of(solver).tightest)
        return f"{self.form}, tolerance {tolerance:.0e}" if self.tightens(solver, options) else self.form


DEFAULTS, PLAIN = Rung(AS_GIVEN, None), Rung(AS_WRITTEN, SOLVERS_SHARE)
