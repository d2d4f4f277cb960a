"""The results of solve, verify, compare and audit."""

from __future__ import annotations

import heapq
import math
from typing import Any

import numpy as np

from cvxsvm.report.page import Mark, Page, Section, count, figure, percent, small, some, vector
from cvxsvm.report.rows import evidence as evidence_rows
from cvxsvm.report.rows import lists
from cvxsvm.report.rows import problem as problem_rows
from cvxsvm.solvers.registry import DEFAULT
from cvxsvm.solvers.run import BEYOND_FLOAT64, OPTIMAL, OUT_OF_ROUNDS, OUT_OF_TIME, Run
from cvxsvm.verifier import VERIFIED, Condition
from cvxsvm.workflows.results import Difference, Result, TaskResult

_TASKS_SHOWN = 30


def page(result: Result) -> Page:
    sections = [problem_rows.section(result.problem)]
    worst = worst_task(result)
    if len(result.tasks) > 1:
        sections.append(_tasks(result))
    if len(result.tasks) == 1 or result.command != "solve" or result.verdict != VERIFIED:
        suffix = f" ({problem_rows.task_name(result.problem, worst)})" if len(result.tasks) > 1 else ""
        for section in _task_sections(result, result.tasks[worst]):
            sections.append(Section(section.title + suffix, section.headers, section.rows, section.notes))
    sections += lists.extra_sections(result.extras)
    return Page(problem_rows.title(result.command, result.problem), sections, Mark(result.verdict), summary(result))


def worst_task(result: Result) -> int:
    worst = (number for number, task in enumerate(result.tasks) if task.verdict == result.verdict)
    return max(worst, key=lambda number: result.tasks[number].gap)


def summary(result: Result) -> str:
    task = result.tasks[worst_task(result)]
    certificate, many = task.certificate, len(result.tasks) > 1
    if task.separable is False and math.isinf(result.problem.C):
        return f"No hard margin exists. The data are {task.separability.statement}. Choose a finite C."
    if not task.reached:
        verified = sum(each.verdict == VERIFIED for each in result.tasks)
        return " ".join([f"{verified:,} of {len(result.tasks):,} tasks are verified.", *task.causes])
    if certificate is None or not math.isfinite(certificate.gap):
        undecided = task.separable is None and math.isinf(result.problem.C)
        separability = f"Separability is {task.separability.statement}." if undecided else ""
        return " ".join(task.causes) or " ".join(filter(None, ["No bounds were found.", _reason(task), separability]))
    gap = f"relative gap {small(task.gap)}, tolerance {result.tol:g}"
    if result.command == "audit":
        upper, lower = figure(certificate.upper), figure(certificate.lower)
        text = f"The model's objective is {upper} and the optimum is {lower} ({gap})."
    else:
        text = f"The optimum lies in [{figure(certificate.lower, 12)}, {figure(certificate.upper, 12)}] ({gap})."
    if many:
        verified = sum(each.verdict == VERIFIED for each in result.tasks)
        text = f"{verified:,} of {len(result.tasks):,} tasks are verified (worst {gap})."
    if task.verdict != VERIFIED and result.command != "audit":
        text += " " + _reason(task)
    return " ".join([text, *task.causes])


def _reason(task: TaskResult) -> str:
    """Why a task is not verified."""
    runs, certificate = [run for run in task.main.runs if run.verdict != VERIFIED], task.certificate
    statuses = {run.status for run in runs}
    if certificate and Condition.KERNEL_AS_GIVEN in certificate.missed:
        return (
            "The model does not behave the same on the kernel as given, which has lost too many digits for this C; "
            "compute the kernel in float64 and keep every digit, scale the columns, or lower C."
        )
    if BEYOND_FLOAT64 in statuses or (certificate and certificate.undecidable and OUT_OF_TIME not in statuses):
        return (
            "Rounding in float64 is larger than the tolerance here; scale the columns, lower C or raise the tolerance."
        )
    if OUT_OF_TIME in statuses:
        return "The time limit was reached."
    if OUT_OF_ROUNDS in statuses:
        return "The engine used all the rounds that max_iter allows."
    if runs:
        return _run_reason(runs[0])
    failures = [check.name for check in task.main.checks if not check.holds]
    return f"Not established: {some(failures, 3)}." if failures else ""


def _run_reason(run: Run) -> str:
    said = f"For the {run.formulation} formulation, {run.solver} says"
    if run.message:
        return f"{said}: {run.message}"
    if run.status != OPTIMAL or run.certificate is None:
        return f"{said} {run.status}."
    excuse = "" if run.tightened else f" cvxsvm cannot ask {run.solver} for this tolerance; {DEFAULT} can be asked."
    return f"{said} optimal, but fails on {some(run.certificate.failures, 3)}.{excuse}"


def _tasks(result: Result) -> Section:
    numbers = range(len(result.tasks))
    begun = (number for number in numbers if result.tasks[number].reached)
    shown = sorted(
        heapq.nsmallest(_TASKS_SHOWN, begun, key=lambda n: (result.tasks[n].verdict == VERIFIED, -result.tasks[n].gap))
    )
    rows = []
    for number, task in ((number, result.tasks[number]) for number in shown):
        support = "–" if task.support is None else f"{len(task.support):,}"
        figures = f"{len(task.rows):,}", figure(task.objective), small(task.gap), support
        rows.append((problem_rows.task_name(result.problem, number), *figures, Mark(task.verdict)))
    notes = []
    if len(shown) < len(numbers):
        notes.append(f"These are the {len(shown)} worst of {len(numbers):,}; --json lists all.")
    return Section("Tasks", ("Classes", "Rows", "Objective", "Gap", "Support vectors", "Verdict"), rows, notes)


def _task_sections(result: Result, task: TaskResult) -> list[Section]:
    hard, rows, sections = math.isinf(result.problem.C), len(task.rows), []
    witness = _separability_notes(task)
    if (task.main.runs or hard) and result.command != "audit":
        title, solvable = "Hard margin" if hard else "Soft margin", not (hard and task.separable is False)
        sections.append(evidence_rows.runs_section(title, task.main, rows, witness * hard, solvable=solvable))
    if task.certificate is not None:
        if result.command != "solve" or task.verdict != VERIFIED:
            sections.append(evidence_rows.checks_section("Checks", task.main))
        sections.append(_solution(result, task))
    if task.hard is not None:
        notes = [*witness]
        for check in task.hard.checks:
            notes.append(
                f"{check.name.capitalize()} ({check.statement}) "
                f"{'holds' if check.holds else 'fails'}: {small(check.value)}."
            )
        if task.separable and not task.hard.runs:
            notes.append("The margin is too thin to compute quickly; -C inf gives it full effort.")
        title = "Hard margin (beside the verdict)"
        sections.append(evidence_rows.runs_section(title, task.hard, rows, notes, solvable=task.separable is not False))
    for title, across in (("Primal against dual", False), ("Solver against solver", True)):
        if chosen := [each for each in task.differences if (each.run.solver != each.other.solver) == across]:
            sections.append(_differences(title, chosen, task))
    return sections


def _separability_notes(task: TaskResult) -> list[str]:
    witness = task.separability
    notes = [
        f"Separability is {witness.statement}." if witness.separable is None else f"The data are {witness.statement}."
    ]
    if (
        witness.separable is False
        and witness.rows is not None
        and witness.shares is not None
        and len(witness.rows) <= 8
    ):
        positive = task.signs[np.searchsorted(task.rows, witness.rows)] > 0
        sides = [zip(witness.shares[side], witness.rows[side]) for side in (~positive, positive)]
        notes.append(
            " = ".join(
                " + ".join(f"{share:.4g} × " * int(share != 1) + f"row {row}" for share, row in side) for side in sides
            )
        )
    return notes


def _solution(result: Result, task: TaskResult) -> Section:
    certificate, support, interval = task.certificate, task.main.support, task.intercept_interval
    assert certificate is not None and interval is not None and task.intercept is not None
    rows = [("Objective", figure(task.objective))]
    if task.weights is not None:
        derived = task.given and "weights" not in task.given
        rows.append(("w, from its λ" if derived else "w", vector(task.weights)))
    intercept = figure(task.intercept if abs(task.intercept) > 1e-13 else 0.0, 8)
    if interval[1] - interval[0] > 1e-6 and result.command != "audit":
        intercept += f"; every b in [{figure(interval[0], 8)}, {figure(interval[1], 8)}] is optimal"
    if task.given and "intercept" not in task.given:
        intercept = f"not given; judged at {intercept}, the best for its w"
    errors = np.count_nonzero(certificate.margins <= 0)
    rows += [
        ("b", intercept),
        (
            "Margin 1/‖w‖",
            figure(1 / certificate.norm, 6)
            if certificate.norm > 1e-7 * math.sqrt(max(certificate.lower, 0))
            else "none, as w = 0",
        ),
    ]
    rows.append(("Training errors", f"{errors:,} of {len(task.rows):,} ({percent(errors / len(task.rows))})"))
    notes = []
    if task.given and "multipliers" not in task.given:
        notes.append("The checks that need λ use the optimum's, which shows the rows where the model is wrong.")
    if support is not None:
        rows.append(("Free support vectors", _listed(support.free, "0 < λ < C, on the margin")))
        if len(support.bound) or math.isfinite(result.problem.C):
            rows.append(("Bound support vectors", _listed(support.bound, "λ = C, on or inside it")))
        if len(support.touching):
            rows.append(("On the margin with λ = 0", _listed(support.touching, "not support vectors")))
        if task.total_rows <= 12 and task.multipliers is not None:
            rows.append(("λ", vector(task.multipliers, 12)))
        if support.unique is False:
            notes.append("λ is not unique: right solvers may differ in it, and even in the support vectors.")
        notes.append("λ is unique. Rows are counted from 0." if support.unique else "Rows are counted from 0.")
    answer = result.problem.origin and result.problem.origin.answer
    if (
        answer
        and isinstance(known := answer.get("objective"), int | float)
        and len(result.tasks) == 1
        and result.command != "audit"
    ):
        agrees = abs(task.objective - known) <= (2 * result.tol + 1e-8) * abs(known)
        rows.append(("Known objective", f"{figure(known)}, which {'agrees' if agrees else 'does NOT agree'}"))
    return Section("The model" if result.command == "audit" else "Solution", rows=rows, notes=notes)


def _listed(rows: Any, meaning: str) -> str:
    return f"{len(rows):,} ({meaning}): row{'s' * (len(rows) > 1)} {some(rows.tolist(), 10)}" if len(rows) else "none"


def _differences(title: str, differences: list[Difference], task: TaskResult) -> Section:
    rows = [
        (
            *(f"{run.formulation}, {run.solver}" for run in (each.run, each.other)),
            *map(small, (each.weights, each.intercept, each.multipliers)),
            count(each.predictions, "row"),
        )
        for each in differences
    ]
    notes = ["w and λ are relative to their size. The hinge problem has no λ."]
    if task.main.support and task.main.support.unique is False:
        notes.append("λ is not unique here, so a difference in it is no fault.")
    return Section(title, ("Run", "Against", "w", "b", "λ", "Predictions"), rows, notes)


def record(result: Result) -> dict[str, Any]:
    common = {"command": result.command, "verdict": result.verdict, "gap": result.gap, "tolerance": result.tol}
    common |= problem_rows.record(result.problem) | {"seconds": result.seconds} | lists.extra_records(result.extras)
    tasks = [_task_record(result, number) for number in range(len(result.tasks))]
    return tasks[0] | common if len(tasks) == 1 else common | {"multiclass": result.problem.multiclass, "tasks": tasks}


def _task_record(result: Result, number: int) -> dict[str, Any]:
    task, witness = result.tasks[number], result.tasks[number].separability
    if not task.reached:
        return {"verdict": task.verdict, "classes": problem_rows.task_classes(result.problem, number)}
    names = ("gap", "weights", "intercept", "intercept_interval", "multipliers", "support", "separable", "causes")
    support = task.main.support
    return {
        **evidence_rows.evidence_record(task.main),
        "classes": problem_rows.task_classes(result.problem, number),
        **{name: getattr(task, name) for name in names},
        **({"given": task.given} if task.given else {}),
        "free_support": support and support.free,
        "bound_support": support and support.bound,
        "multipliers_unique": support and support.unique,
        "runs": list(map(evidence_rows.run_record, task.runs)),
        "separability": {
            "statement": witness.statement,
            **{name: getattr(witness, name) for name in ("margin", "margin_limit", "rows", "shares")},
            "weights": witness.weights if task.linear else None,
            "intercept": witness.intercept if task.linear else None,
        },
        "hard_margin": task.hard and evidence_rows.evidence_record(task.hard),
        "differences": [
            {
                **{
                    key: {"formulation": run.formulation, "solver": run.solver}
                    for key, run in (("run", each.run), ("against", each.other))
                },
                **{name: getattr(each, name) for name in ("weights", "intercept", "multipliers", "predictions")},
            }
            for each in task.differences
        ],
    }
