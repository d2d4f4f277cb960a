"""The results of solve, verify, compare and audit."""

import heapq
import math
from typing import Any

import numpy as np

from cvxsvm.known_formulations import HINGE
from cvxsvm.losses import Kind
from cvxsvm.report.page import Mark, Page, Section, count, figure, small, some
from cvxsvm.report.rows import evidence as evidence_rows
from cvxsvm.report.rows import lists, row_table, runs, solution
from cvxsvm.report.rows import problem as problem_rows
from cvxsvm.solvers.registry import DEFAULT, dialect_of
from cvxsvm.solvers.run import BEYOND_FLOAT64, OPTIMAL, OUT_OF_ROUNDS, OUT_OF_TIME, Run
from cvxsvm.verifier import VERIFIED, Condition
from cvxsvm.workflows.results import Difference, Evidence, Result, TaskResult

_TASKS_SHOWN, _WITNESS_ROWS_SHOWN = 30, 8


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
    title = problem_rows.title(result.command, result.problem)
    return Page(title, sections, Mark(result.verdict), summary(result), result.cautions)


def worst_task(result: Result) -> int:
    worst = (number for number, task in enumerate(result.tasks) if task.verdict == result.verdict)
    return max(worst, key=lambda number: result.tasks[number].gap)


def summary(result: Result) -> str:
    task = result.tasks[worst_task(result)]
    certificate, many = task.certificate, len(result.tasks) > 1
    if task.separable is False and math.isinf(result.problem.C):
        proved = ", as is proved exactly" if task.exact else ""
        return f"No hard margin exists{proved}. The data are {task.separability.statement}. Choose a finite C."
    if not task.reached:
        verified = sum(each.verdict == VERIFIED for each in result.tasks)
        return " ".join([f"{verified:,} of {len(result.tasks):,} tasks are verified.", *task.causes])
    if task.exact is not None:
        reason = _reason(result, task) if task.verdict != VERIFIED and result.command != "audit" else ""
        return " ".join(filter(None, [_exact().summary(result, task), reason, *task.causes]))
    if certificate is None or not math.isfinite(certificate.gap):
        undecided = task.separable is None and math.isinf(result.problem.C)
        separability = f"Separability is {task.separability.statement}." if undecided else ""
        sentences = task.causes or ["No bounds were found.", _reason(result, task), separability]
        return " ".join(filter(None, sentences))
    exactly = all(each.certificate and each.certificate.evaluated_exactly for each in result.tasks)
    how = "the model's floats, evaluated exactly" if exactly else "floating-point evidence"
    gap = f"{how}; {'worst ' * many}relative gap {small(task.gap)}, tolerance {result.tol:g}"
    if result.command == "audit":
        upper, lower = figure(certificate.upper), figure(certificate.lower)
        upper = f"at most {upper}" if certificate.undecidable else upper
        text = f"The model's objective is {upper} and the optimum is {lower} ({gap})."
    else:
        text = f"The optimum lies in [{figure(certificate.lower, 12)}, {figure(certificate.upper, 12)}] ({gap})."
    if many:
        verified = sum(each.verdict == VERIFIED for each in result.tasks)
        text = f"{verified:,} of {len(result.tasks):,} tasks are verified ({gap})."
    if task.verdict != VERIFIED and result.command != "audit":
        best_of_the_solvers = min((run.gap for run in task.main.runs), default=0)
        if not many and result.problem.plain and task.main.guess and task.gap < best_of_the_solvers:
            text += " Those bounds are the native engine's."
        text += " " + _reason(result, task)
    if result.problem.vouched:
        text += " That rests on your word that the matrix is positive semidefinite."
    return " ".join([text, *task.causes])


def _exact() -> Any:
    """Its rows load FLINT, which other results do without."""
    from cvxsvm.report.rows import exact

    return exact


def _reason(result: Result, task: TaskResult) -> str:
    """Why a task is not verified."""
    missed, certificate = [run for run in task.main.runs if run.verdict != VERIFIED], task.certificate
    statuses = {run.status for run in missed}
    if certificate and Condition.KERNEL_AS_GIVEN in certificate.missed:
        return (
            "The model does not behave the same on the kernel as given, which has lost too many digits for this C; "
            "compute the kernel in float64 and keep every digit, scale the columns, or lower C."
        )
    if any(run.certificate and run.certificate.maybe_zero for run in missed):
        return "The optimum may be 0, as it is where w = 0 is best, and no gap is small relative to that."
    if BEYOND_FLOAT64 in statuses or (certificate and certificate.undecidable and OUT_OF_TIME not in statuses):
        centre = "subtract a constant from the target, " if task.loss.kind is Kind.NUMBERS else ""
        exactly = ", or prove the optimum with --exact" if result.problem.plain else ""
        remedy = f"{centre}scale the columns, lower C or raise the tolerance{exactly}"
        return f"Rounding in float64 is larger than the tolerance here; {remedy}."
    if OUT_OF_TIME in statuses:
        return "The time limit was reached."
    if OUT_OF_ROUNDS in statuses:
        return "The engine used all the rounds that max_iter allows."
    only_an_exact_separator = task.separable and task.separability.weights is None
    if only_an_exact_separator and np.isinf(task.bounds[0]):
        return (
            f"The data are separable, but by a margin of {task.separability.margin:.3g}, which is too thin for "
            "float64; choose a finite C, or prove the optimum with --exact."
        )
    if missed:
        return run_reason(missed[0])
    failures = [check.name for check in task.main.checks if not check.holds]
    return f"Not established: {some(failures, 3)}." if failures else ""


def run_reason(run: Run) -> str:
    said = f"For the {runs.label(run)}, {run.solver} says"
    if run.message:
        return f"{said}: {run.message}"
    if run.status != OPTIMAL or run.bounds is None:
        return f"{said} {run.status}."
    excuse = "" if run.tightened else " That answer was not asked for our tolerance."
    if not dialect_of(run.solver).can_reach(run.bounds.tol):
        excuse = f" cvxsvm cannot ask {run.solver} for this tolerance; {DEFAULT} can be asked."
    return f"{said} optimal, but fails on {some(run.bounds.failures, 3)}.{excuse}"


def _tasks(result: Result) -> Section:
    numbers = range(len(result.tasks))
    begun = (number for number in numbers if result.tasks[number].reached)
    shown = sorted(
        heapq.nsmallest(_TASKS_SHOWN, begun, key=lambda n: (result.tasks[n].verdict == VERIFIED, -result.tasks[n].gap))
    )
    rows: list[tuple[str, ...]] = []
    named = result.problem.linear and result.problem.feature_names is not None
    for number, task in ((number, result.tasks[number]) for number in shown):
        support = "–" if task.support is None else f"{len(task.support):,}"
        objective = figure((task.exact_optimum or task).objective)
        figures = f"{len(task.rows[task.once]):,}", objective, small(task.gap), support
        rows.append((problem_rows.task_name(result.problem, number), *figures, Mark(task.verdict)))
        rows[-1] += (solution.largest_weights(result, task, 2),) if named else ()
    notes = []
    if len(shown) < len(numbers):
        notes.append(f"These are the {len(shown)} worst of {len(numbers):,}; --json lists all.")
    headers = "Classes", "Rows", "Objective", "Gap", "Support vectors", "Verdict", *["Largest weights"] * named
    return Section("Tasks", headers, rows, notes)


def _task_sections(result: Result, task: TaskResult) -> list[Section]:
    hard, sections = math.isinf(result.problem.C) and not task.own, []
    setting = runs.Setting(
        rows=len(task.rows[task.once]), C=result.problem.C, from_defaults=result.command == "compare"
    )
    witness = _separability_notes(task)
    if task.exact is not None:
        sections += _exact().sections(task, with_checks=result.command != "solve")
    if (task.main.runs or hard) and result.command != "audit":
        title = "Runs" if task.loss.name != HINGE or task.own else "Hard margin" if hard else "Soft margin"
        sections += runs.sections(title, task.main, setting, witness if hard else [])
    if task.certificate is not None:
        if result.command in ("verify", "compare"):
            sections += filter(None, [runs.strong_duality([task.main, *filter(None, [task.hard])])])
        if result.command != "solve" or task.verdict != VERIFIED:
            sections.append(
                evidence_rows.checks_section(
                    "Checks in floating point" if task.exact else "Checks",
                    task.main,
                    _legend(task, with_bounds=result.command not in ("verify", "compare")),
                )
            )
        sections.append(solution.section(result, task))
        sections += evidence_rows.prices_sections(task.main.prices)
        if setting.rows <= row_table.MOST_PRINTED and not task.own:
            sections.append(row_table.section(result, task))
    if task.hard is not None:
        notes = [*witness, *([_exact().hard_margin_note(task.hard.exact)] if task.hard.exact else [])]
        for check in task.hard.checks:
            outcome = "holds" if check.holds else "fails"
            notes.append(f"{check.name.capitalize()} ({check.statement}) {outcome}: {small(check.value)}.")
        if task.separable and not task.hard.runs and not task.hard.exact:
            notes.append("The margin is too thin to compute quickly; -C inf gives it full effort.")
        sections += runs.sections("Hard margin (beside the verdict)", task.hard, setting, notes)
    for title, across in (("Primal against dual", False), ("Solver against solver", True)):
        if chosen := [each for each in task.differences if (each.run.solver != each.other.solver) == across]:
            sections.append(_differences(title, chosen, task))
    return sections


def _legend(task: TaskResult, *, with_bounds: bool) -> str:
    """Unless ``with_bounds``, the section on strong duality has just said what P and D are."""
    if task.own:
        return "P is your own objective at the point, and D the dual objective of CVXPY's conic form of your problem."
    wording = task.loss.wording(hard=False)
    bounds = f"P is the primal objective at w and b, and D the dual objective at {wording.symbol}. "
    terms = bounds + wording.terms if with_bounds else wording.terms
    return f"{terms} Its slack is ξᵢ, and μᵢ is the multiplier of ξᵢ ≥ 0." if len(wording.slackness) == 2 else terms


def _separability_notes(task: TaskResult) -> list[str]:
    witness = task.separability
    notes = [
        f"Separability is {witness.statement}." if witness.separable is None else f"The data are {witness.statement}."
    ]
    if witness.separable is not False or witness.rows is None or len(witness.rows) > _WITNESS_ROWS_SHOWN:
        return notes
    assert witness.shares is not None
    positive, sums = task.signs[np.searchsorted(task.rows, witness.rows)] > 0, []
    exact = (task.hard or task.main).exact
    weights = witness.shares if exact is None else np.array(list(exact.shares.values()))
    for side in (~positive, positive):
        shares = zip(weights[side], witness.rows[side])
        terms = [f"row {row}" if share == 1 else f"{figure(share, 4)} × row {row}" for share, row in shares]
        sums.append(" + ".join(terms) or "0")
    return [*notes, " = ".join(sums)]


def _differences(title: str, differences: list[Difference], task: TaskResult) -> Section:
    rows = [
        (
            *(f"{runs.label(run)}, {run.solver}" for run in (each.run, each.other)),
            *map(small, (each.weights, each.intercept, each.multipliers)),
            count(each.predictions, "row"),
        )
        for each in differences
    ]
    symbol = task.loss.wording(hard=False).symbol
    notes = [f"w and {symbol} are relative to their size."]
    if task.loss.name == HINGE and not task.own:
        notes[0] += " The hinge problem has no λ."
    if task.main.support and task.main.support.unique is False:
        notes.append(f"{symbol} is not unique here, so a difference in it is no fault.")
    return Section(title, ("Run", "Against", "w", "b", symbol, "Predictions"), rows, notes)


def record(result: Result) -> dict[str, Any]:
    common = {"command": result.command, "verdict": result.verdict, "gap": result.gap, "tolerance": result.tol}
    common["cautions"] = result.cautions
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
        **({"exact": _exact().record(task.exact), "model_verdict": task.model_verdict} if task.exact else {}),
        "classes": problem_rows.task_classes(result.problem, number),
        **{name: getattr(task, name) for name in names},
        "objective": task.certificate and task.objective,
        "constraint_multipliers": task.constraint_multipliers,
        **({"named_weights": solution.named_weights(result, task)} if result.problem.norm == "l1" else {}),
        **({"largest_weights": solution.named_weights(result, task, solution.LARGEST)} if task.linear else {}),
        **task.findings,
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
        "hard_margin": task.hard and _hard_record(task.hard),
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


def _hard_record(hard: Evidence) -> dict[str, Any]:
    return evidence_rows.evidence_record(hard) | ({"exact": _exact().record(hard.exact)} if hard.exact else {})
