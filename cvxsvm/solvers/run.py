"""The record of one formulation under one solver."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cvxsvm.verifier import FAILED, INCONCLUSIVE, VERIFIED, Certificate

NATIVE = "native"
OUT_OF_TIME = "time_limit"


@dataclass(frozen=True)
class Attempt:
    settings: str
    status: str
    gap: float
    seconds: float
    rows: int


@dataclass(frozen=True, eq=False)
class Run:
    formulation: str
    solver: str
    status: str  # The solver's claim.
    value: float | None  # Also the solver's claim.
    certificate: Certificate | None  # Of its own arrays, on all rows.
    seconds: float
    rows: int  # How many the solver saw.
    attempts: tuple[Attempt, ...] = ()
    rounds: int = 1  # Of the native engine.

    @property
    def gap(self) -> float:
        return math.inf if self.certificate is None else self.certificate.gap

    @property
    def verdict(self) -> str:
        if self.certificate is not None and self.certificate.holds:
            return VERIFIED
        undecidable = self.certificate is not None and (
            self.certificate.undecidable or self.certificate.lower == -math.inf
        )
        return FAILED if self.status == "optimal" and not undecidable else INCONCLUSIVE
