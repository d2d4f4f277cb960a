"""The record of one formulation under one solver."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cvxsvm.verifier import Certificate, verdict

NATIVE = "native"
OPTIMAL, SOLVER_ERROR = "optimal", "solver_error"  # As CVXPY spells them.
OUT_OF_TIME, OUT_OF_ROUNDS, BEYOND_FLOAT64, STALLED = "time_limit", "max_iter", "beyond_float64", "stalled"


@dataclass(frozen=True)
class Attempt:
    settings: str
    status: str
    gap: float
    seconds: float
    rows: int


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
    tightened: bool = True  # Whether it could be asked for our tolerance.

    @property
    def gap(self) -> float:
        return math.inf if self.certificate is None else self.certificate.gap

    @property
    def verdict(self) -> str:
        return verdict.of_run(self.certificate, promised=self.status == OPTIMAL and self.tightened)
