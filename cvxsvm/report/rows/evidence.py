"""The checks of one margin, and its evidence as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxsvm.report.page import Mark, Section, figure, small, vector
from cvxsvm.report.rows.runs import label
from cvxsvm.solution import Price
from cvxsvm.solvers.run import Run
from cvxsvm.verifier import Check, Condition
from cvxsvm.workflows.results import Evidence

if TYPE_CHECKING:
    from cvxsvm.report.rows.runs import AnyEvidence

_PRICES_SHOWN = 20
_DUST = 1e-7  # Of a constraint's largest multiplier. A solver leaves less in place of 0.


def worst_checks(evidence: AnyEvidence) -> list[tuple[Check, Run | None]]:
    """Each condition once, from the run that meets it least well, and then the evidence's own checks."""
    worst: dict[Condition, tuple[Check, Run | None]] = {}
    for run in evidence.runs:
        for check in run.bounds.checks if run.bounds else ():
            if check.condition not in worst or not check.value <= worst[check.condition][0].value:
                worst[check.condition] = check, run
    for check in evidence.certificate.checks if evidence.certificate else ():
        if check.condition not in worst or (worst[check.condition][0].holds and not check.holds):
            worst[check.condition] = check, None
    return [*worst.values(), *((check, None) for check in evidence.checks)]


def checks_section(title: str, evidence: AnyEvidence, legend: str) -> Section:
    rows, notes = [], [legend]
    for check, run in worst_checks(evidence):
        rows.append(
            (
                check.name,
                check.statement,
                small(check.value),
                f"{check.tolerance:.0e}",
                Mark("holds" if check.holds else "fails"),
            )
        )
        where = ", ".join(f"{row} ({small(part)})" for row, part in check.worst[:3])
        source = f" for the {label(run)} with {run.solver}" if run and run.attempts else ""
        if not check.holds and (where or source):
            notes.append(
                f"{check.name.capitalize()} fails{source}" + (f"; the worst rows are {where}." if where else ".")
            )
    return Section(title, ("Check", "Statement", "Worst", "Limit", ""), rows, notes)


def prices_sections(prices: Sequence[Price]) -> list[Section]:
    rows = []
    for number, price in enumerate(prices[:_PRICES_SHOWN]):
        values = np.abs(price.multiplier) if np.iscomplexobj(price.multiplier) else price.multiplier
        values = np.where(np.abs(values) > _DUST * np.abs(values).max(initial=0), values, 0.0)
        shown = figure(values.item(), 6) if values.size == 1 else vector(values.ravel(), 4, 4)
        rows.append((str(number), price.constraint, shown, small(price.breach), small(price.product)))
    notes = ["A price is the constraint's multiplier: loosening it by δ improves the optimum by about δ times that."]
    if len(prices) > len(rows):
        notes.append(f"These are the first {len(rows)} of {len(prices):,}; the JSON has all.")
    headers = ("", "Constraint", "Price", "Breach", "Price × slack")
    width = len(headers) if any(price.product is not None for price in prices) else headers.index("Breach")
    return [Section("Prices of the constraints", headers[:width], [row[:width] for row in rows], notes)] if rows else []


def check_record(check: Check) -> dict[str, Any]:
    record = {name: getattr(check, name) for name in ("name", "statement", "value", "tolerance", "holds")}
    return record | {"worst": [{"row": row, "value": part} for row, part in check.worst]}


def run_record(run: Run) -> dict[str, Any]:
    certificate = run.bounds
    record = {
        name: getattr(run, name) for name in ("formulation", "solver", "status", "value", "gap", "seconds", "rows")
    }
    return record | {
        "verdict": run.verdict if run.solvable else None,
        "message": run.message,
        "lower_bound": certificate and certificate.lower,
        "upper_bound": certificate and certificate.upper,
        "checks": list(map(check_record, certificate.checks if certificate else ())),
        "attempts": list(map(asdict, run.attempts)),
    }


def evidence_record(evidence: Evidence) -> dict[str, Any]:
    return {
        "verdict": evidence.verdict,
        "objective": evidence.certificate and evidence.certificate.upper,
        "lower_bound": evidence.certificate and evidence.certificate.lower,
        "checks": [check_record(check) for check, _ in worst_checks(evidence)],
        "guess": evidence.guess and run_record(evidence.guess),
        "extra_solves": [{"purpose": purpose, **run_record(run)} for purpose, run in evidence.extra],
    }
