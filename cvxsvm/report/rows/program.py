"""The results of solve, verify and compare on a user's own ``cvxpy.Problem``."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from cvxsvm.report.page import Mark, Page, Section, figure, small, vector
from cvxsvm.report.rows import evidence as evidence_rows
from cvxsvm.report.rows import fits, runs
from cvxsvm.verifier import VERIFIED
from cvxsvm.verifier.conic.certifying import ConicCertificate
from cvxsvm.workflows.programs import ProgramResult

_LEGEND = (
    "P is your own objective at the point, with any breach of a constraint paid for at its multiplier. D is the dual "
    "objective of CVXPY's conic form of the problem."
)


def page(result: ProgramResult) -> Page:
    setting = runs.Setting(rows=result.runs[0].rows, C=1.0, from_defaults=result.command == "compare")
    sections = runs.sections("Runs", result, setting, ["Rows are those of the conic form."])
    if (certificate := result.certificate) is not None:
        if result.command != "solve":
            sections += filter(None, [runs.strong_duality([result])])
        sections.append(evidence_rows.checks_section("Checks", result, _LEGEND))
        values = [(name, vector(np.ravel(value).real)) for name, value in result.variables.items()]
        sections.append(Section("Solution", rows=[("Objective", figure(certificate.objective)), *values]))
        sections += evidence_rows.prices_sections(result.prices)
    return Page(f"cvxsvm {result.command}", sections, Mark(result.verdict), _summary(result))


def _summary(result: ProgramResult) -> str:
    parts, certificate = list(result.causes), result.certificate
    missed = [run for run in result.runs if run.verdict != VERIFIED and not run.shown]
    if missed and not result.shown:
        parts.append(fits.run_reason(missed[0]))
    if certificate is not None and math.isfinite(certificate.gap) and _enclose(certificate):
        bounds = f"[{figure(certificate.lower, 12)}, {figure(certificate.upper, 12)}]"
        gap = f"relative gap {small(certificate.gap)}, tolerance {result.tol:g}"
        parts.insert(0, f"The optimum lies in {bounds} ({gap}).")
        if certificate.maybe_zero:
            parts.append("It may be 0, where no relative gap is small; add a constant of the size that matters to you.")
        elif certificate.undecidable:
            parts.append("Rounding in float64 is larger than the tolerance here; rescale the data.")
    elif not result.shown:
        parts.insert(0, "No bounds were found.")
    return " ".join(parts)


def _enclose(certificate: ConicCertificate) -> bool:
    """Bounds that cross, or a point that breaks a constraint, say nothing of where the optimum is."""
    crossed = certificate.lower > certificate.upper and certificate.gap > certificate.tol
    return not crossed and not certificate.breaks_additions


def record(result: ProgramResult) -> dict[str, Any]:
    certificate = result.certificate
    return {
        **{name: getattr(result, name) for name in ("command", "verdict", "objective", "gap", "shown", "causes")},
        "lower_bound": certificate and certificate.lower,
        "upper_bound": certificate and certificate.upper,
        "variables": dict(result.variables),
        "constraint_multipliers": result.constraint_multipliers,
        "constraints": list(map(asdict, result.prices)),
        "checks": [evidence_rows.check_record(check) for check, _ in evidence_rows.worst_checks(result)],
        "runs": list(map(evidence_rows.run_record, result.runs)),
        "tolerance": result.tol,
        "seconds": result.seconds,
    }
