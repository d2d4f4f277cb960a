"""Every verdict is decided here, from certificates and checks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from cvxsvm.verifier.certificate import Bounds, Certificate
from cvxsvm.verifier.check import Check, Condition

if TYPE_CHECKING:
    from cvxsvm.verifier.stacked import StackedBounds

VERIFIED, INCONCLUSIVE, FAILED = "verified", "inconclusive", "failed"
_SEVERITY = {VERIFIED: 0, INCONCLUSIVE: 1, FAILED: 2}
# A miss in one of these contradicts answers that were each verified. The other checks on a margin rest on our own
# polish and engine, so a miss there contradicts nobody.
_CONTRADICTIONS = (Condition.AGREEMENT, Condition.SOFT_AGREEMENT, Condition.OWN_DUAL)
_INFEASIBLE = (
    Condition.PRIMAL_FEASIBILITY,
    Condition.NO_INTERCEPT,
    Condition.DUAL_FEASIBILITY,
    Condition.STATIONARITY_B,
)


def worst_verdict(verdicts: Iterable[str], *, finished: bool = True) -> str:
    """Work that was not ``finished`` is at best inconclusive."""
    worst = max(verdicts, key=_SEVERITY.__getitem__, default=VERIFIED)
    return INCONCLUSIVE if worst == VERIFIED and not finished else worst


def of_run(certificate: Bounds | None, *, promised: bool) -> str:
    """One solver's answer. ``promised`` says that it claimed an optimum to within our tolerance."""
    if certificate is None:
        return INCONCLUSIVE
    if certificate.holds:
        return VERIFIED
    refuted = certificate.missed if certificate.bounded else certificate.missed - {Condition.GAP}
    return FAILED if promised and refuted and not certificate.undecidable else INCONCLUSIVE


def of_margin(
    runs: Iterable[str], delivered: Bounds | None, checks: Sequence[Check] = (), *, finished: bool = True
) -> str:
    """The verdicts of one margin's runs, the certificate of the delivered point, and the checks across them."""
    verdict = worst_verdict(runs)
    missed = {check.condition for check in checks if not check.holds}
    if verdict == VERIFIED and missed.intersection(_CONTRADICTIONS):
        return FAILED
    proved = finished and delivered is not None and delivered.holds and not missed
    return worst_verdict([verdict], finished=proved)


def of_stack(bounds: StackedBounds) -> str:
    return VERIFIED if all(bounds.holding) else INCONCLUSIVE


def of_proved(runs: Iterable[str], checks: Sequence[Check]) -> str:
    """An optimum that exact arithmetic has proved. Only a run or a check that contradicts it can count against it."""
    contradicted = any(check.condition in _CONTRADICTIONS and not check.holds for check in checks)
    verdict = worst_verdict(runs)
    return FAILED if verdict == FAILED or (verdict == VERIFIED and contradicted) else VERIFIED


def of_marks(*, right: bool, predicts_clearly: bool) -> str:
    """An audit in exact arithmetic. A model with the right arrays must also be able to predict with them."""
    return FAILED if not right else VERIFIED if predicts_clearly else INCONCLUSIVE


def of_missing_margin(*, asked_for: bool) -> str:
    """A hard margin that was shown not to exist: a failure if the user asked for it, and otherwise a finding."""
    return FAILED if asked_for else VERIFIED


def of_no_optimum() -> str:
    """A problem that a checked ray shows to be infeasible or unbounded."""
    return FAILED


def with_check(verdict: str, check: Check) -> str:
    """A verdict after one more check, whose miss would show the answer to be wrong."""
    return verdict if check.holds else FAILED


def of_audit(model: Certificate, optimum: Certificate) -> str:
    """A model fails if it is infeasible or its own λ is wrong, or if a point that we found is clearly better."""
    if model.holds:
        return VERIFIED
    wrong = model.missed - {Condition.GAP, Condition.KERNEL_AS_GIVEN}
    if wrong.intersection(_INFEASIBLE):
        return FAILED
    if model.undecidable or Condition.KERNEL_AS_GIVEN in optimum.missed:
        return INCONCLUSIVE
    beaten = model.upper - optimum.upper > model.tol * optimum.scale
    # Its objective is right, so what is left to be wrong is its own λ.
    return FAILED if beaten or (wrong and Condition.GAP not in model.missed) else INCONCLUSIVE
