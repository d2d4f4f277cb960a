"""The runs and checks of one margin."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from cvxsvm.report.page import Mark, Section, figure, seconds, small
from cvxsvm.solvers.run import Run
from cvxsvm.verifier import Check, Condition
from cvxsvm.workflows.results import Evidence

_NO_OPTIMUM = ("infeasible", "unbounded")


def runs_section(
    title: str, evidence: Evidence, total_rows: int, notes: Sequence[str] = (), *, solvable: bool = True
) -> Section:
    rows = []
    for run in evidence.runs:
        verdict = run.verdict if solvable else "as it should" if run.status.startswith(_NO_OPTIMUM) else "not believed"
        figures = figure(run.value), small(run.gap), f"{run.rows:,}", seconds(run.seconds)
        rows.append((run.formulation, run.solver, run.status, *figures, Mark(verdict)))
    notes = list(notes)
    if solvable and (seen := [run.rows for run in evidence.runs if run.rows < total_rows]) and evidence.guess:
        notes.append(
            f"The solver saw {max(seen):,} of the {total_rows:,} rows, chosen with a native guess that took "
            f"{seconds(evidence.guess.seconds)} s. Each gap is certified on all rows."
        )
    for solver, message in dict.fromkeys((run.solver, run.message) for run in evidence.runs if run.message):
        notes.append(f"{solver} says: {message}")
    for run in evidence.runs:
        if len(run.attempts) > 1 and not run.message:
            tried = "; ".join(f"{each.settings}: {each.status}, gap {small(each.gap)}" for each in run.attempts[:6])
            notes.append(f"{run.formulation} with {run.solver} took {len(run.attempts)} attempts ({tried}).")
    headers = ("Form", "Solver", "It says", "Value", "True gap", "Rows", "Seconds", "Verdict")
    return Section(title, headers if rows else (), rows, notes)


def worst_checks(evidence: Evidence) -> list[tuple[Check, Run | None]]:
    """Each condition once, from the run that meets it least well, and then the evidence's own checks."""
    worst: dict[Condition, tuple[Check, Run | None]] = {}
    for run in evidence.runs:
        for check in run.certificate.checks if run.certificate else ():
            if check.condition not in worst or not check.value <= worst[check.condition][0].value:
                worst[check.condition] = check, run
    for check in evidence.certificate.checks if evidence.certificate else ():
        if check.condition not in worst or (worst[check.condition][0].holds and not check.holds):
            worst[check.condition] = check, None
    return [*worst.values(), *((check, None) for check in evidence.checks)]


def checks_section(title: str, evidence: Evidence) -> Section:
    rows, notes = [], []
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
        source = f" for {run.formulation} with {run.solver}" if run and run.attempts else ""
        if not check.holds and (where or source):
            notes.append(
                f"{check.name.capitalize()} fails{source}" + (f"; the worst rows are {where}." if where else ".")
            )
    return Section(title, ("Check", "Statement", "Worst", "Limit", ""), rows, notes)


def check_record(check: Check) -> dict[str, Any]:
    record = {name: getattr(check, name) for name in ("name", "statement", "value", "tolerance", "holds")}
    return record | {"worst": [{"row": row, "value": part} for row, part in check.worst]}


def run_record(run: Run) -> dict[str, Any]:
    certificate = run.certificate
    record = {
        name: getattr(run, name) for name in ("formulation", "solver", "status", "value", "gap", "seconds", "rows")
    }
    return record | {
        "verdict": run.verdict if certificate or run.attempts else None,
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
