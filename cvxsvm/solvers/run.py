"""The record of one formulation under one solver."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from cvxsvm.verifier import Certificate, verdict
from cvxsvm.verifier.certificate import Bounds

NATIVE = "native"
OPTIMAL, SOLVER_ERROR = "optimal", "solver_error"  # As CVXPY spells them.
OUT_OF_TIME, OUT_OF_ROUNDS, BEYOND_FLOAT64, STALLED = "time_limit", "max_iter", "beyond_float64", "stalled"


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One call to a CVXPY solver."""

    settings: str
    status: str
    value: float | None
    gap: float
    iterations: int | None  # None if the solver does not say.
    seconds: float  # The sum of the next two. Certifying the answer is not counted.
    compile_seconds: float
    solve_seconds: float
    rows: int
    guided: bool = False  # Whether the native engine's answer chose its rows or its scaling.


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    formulation: str
    solver: str
    status: str  # The solver's claim.
    value: float | None = None  # Also the solver's claim.
    certificate: Certificate | None = None  # Of its own arrays, on all rows.
    seconds: float = 0.0
    rows: int  # How many the solver saw.
    attempts: tuple[Attempt, ...] = ()
    rounds: int = 1  # Of the native engine.
    message: str | None = None  # Why it gave no answer, in its own words.
    tightened: bool = True  # Whether it was asked for our tolerance.
    solvable: bool = True  # False where the problem was shown to have no optimum.

    @property
    def guided(self) -> bool:
        return any(attempt.guided for attempt in self.attempts)

    @property
    def bounds(self) -> Bounds | None:
        return self.certificate

    @property
    def holds(self) -> bool:
        return self.bounds is not None and self.bounds.holds

    @property
    def gap(self) -> float:
        return math.inf if self.bounds is None else self.bounds.gap

    @property
    def verdict(self) -> str:
        return verdict.of_run(self.bounds, promised=self.status == OPTIMAL and self.tightened)

    def after(self, attempts: Iterable[Attempt]) -> Self:
        """This answer, with all the attempts that were made and their time."""
        made = tuple(attempts)
        return replace(self, attempts=made, seconds=sum(attempt.seconds for attempt in made))
