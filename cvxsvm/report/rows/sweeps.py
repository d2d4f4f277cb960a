"""The results of path and tune."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from cvxsvm.losses import Kind, Loss
from cvxsvm.report.page import Mark, Page, Section, count, figure, small, some
from cvxsvm.report.rows import fits, lists
from cvxsvm.report.rows import problem as problem_rows
from cvxsvm.search.tuning import Tuning
from cvxsvm.verifier import VERIFIED, worst_verdict
from cvxsvm.workflows.paths import Path, Point, TaskPath

_TASKS_SHOWN = 3
_Column = Callable[[Sequence[Point]], str]  # The cell for the tasks' points at one value.


def page(result: Path | Tuning) -> Page:
    return _path_page(result) if isinstance(result, Path) else _tuning_page(result)


def _path_page(path: Path) -> Page:
    sections = [problem_rows.section(path.problem, swept=True)]
    if len(path.begun) == len(path.tasks) <= _TASKS_SHOWN:
        for number, task in enumerate(path.tasks):
            name = f" ({problem_rows.task_name(path.problem, number)})" if len(path.tasks) > 1 else ""
            sections.append(_points("Path" + name, path, [task], _notes(path, task)))
    else:
        note = (
            "Each figure is summed over the tasks, except the worst gap and the narrowest margin. --json has each task."
        )
        sections.append(_points("Path", path, path.begun, [note]))
    points = [point for task in path.begun for point in task.points]
    verified = sum(point.verdict == VERIFIED for point in points)
    summary = (
        f"{verified:,} of {count(len(points), 'point')} verified (worst gap {small(path.gap)}, tolerance {path.tol:g})."
    )
    if left := len(path.tasks) - len(path.begun):
        summary += f" The time limit was reached before {left:,} of the {len(path.tasks):,} tasks had been begun."
    return Page(problem_rows.title("path", path.problem), sections, Mark(path.verdict), summary)


def _points(title: str, path: Path, tasks: Sequence[TaskPath], notes: list[str]) -> Section:
    loss = path.problem.loss
    columns: dict[str, _Column] = {
        "Objective": lambda points: figure(sum(point.objective for point in points), 8),
        "Gap": lambda points: small(max(point.gap for point in points)),
        **_own_columns(loss),
        **({"Weights": _total(lambda point: np.sum(point.weights != 0))} if path.problem.norm == "l1" else {}),
        "Support": _total(lambda point: len(point.support)),
        **({"Bound": _total(lambda point: point.bound)} if loss.wording(hard=False).bound else {}),
        "Entered": _total(lambda point: len(point.entered)),
        "Left": _total(lambda point: len(point.left)),
        "": lambda points: Mark(worst_verdict(point.verdict for point in points)),
    }
    if path.problem.formulation is not None:  # It has no support vectors.
        columns = {name: cell for name, cell in columns.items() if name not in ("Support", "Bound", "Entered", "Left")}
    at_each_value = zip(path.values, zip(*(task.points for task in tasks)))
    rows = [(f"{value:g}", *(cell(points) for cell in columns.values())) for value, points in at_each_value]
    return Section(title, (loss.swept, *columns), rows, notes)


def _own_columns(loss: Loss) -> dict[str, _Column]:
    if loss.kind is Kind.CLASSES:
        return {"Margin": _least("margin"), "Errors": _total(lambda point: point.errors)}
    if loss.kind is Kind.NUMBERS:
        return {"‖w‖": _least("norm"), "RMSE": _least("rmse")} | ({"ε": _least("epsilon")} if loss.has_totals else {})
    boundary = {"Radius": _least("radius")} if loss.is_sphere else {"ρ": _least("rho")}
    return boundary | {"Outliers": _total(lambda point: point.errors)}


def _least(name: str) -> _Column:
    return lambda points: figure(min(getattr(point, name) for point in points), 4)


def _total(measure: Callable[[Point], Any]) -> _Column:
    return lambda points: f"{sum(map(measure, points)):,}"


def _notes(path: Path, task: TaskPath) -> list[str]:
    loss = path.problem.loss
    if loss.has_hard_margin:
        return [_hard_note(task)]
    flat = [f"{value:g}" for value, point in zip(path.values, task.points) if point.at_zero]
    return [f"At {loss.swept} = {some(flat, 6)} the optimum is 0. {loss.wording(hard=False).at_zero}"] if flat else []


def _hard_note(task: TaskPath) -> str:
    if task.hard_from is not None:
        return f"The data are separable, and from C = {task.hard_from:.6g} on the soft margin is the hard one."
    return {
        True: "The data are separable, but the hard margin lies beyond this path; `solve -C inf` finds it.",
        False: "The data are not separable, so no C gives a hard margin.",
        None: "Separability was not decided.",
    }[task.separable]


def _tuning_page(tuning: Tuning) -> Page:
    means, final = tuning.scores.mean(axis=2), fits.page(tuning.fit)
    cells = [[figure(mean, 4) for mean in row] for row in means]
    (best_value, best_gamma), swept = tuning.best, tuning.problem.loss.swept
    cells[best_value][best_gamma] += " *"
    rows = [(f"{value:g}", *row) for value, row in zip(tuning.values, cells, strict=True)]
    notes = ["* marks the best. Having been chosen as the best, its score is a little optimistic for new data."]
    for name, values, at in ((swept, tuning.values, best_value), ("gamma", tuning.gammas, best_gamma)):
        if len(values) > 2 and values[at] in (min(values), max(values)):  # type: ignore[type-var]
            notes.append(f"The best {name} is at the edge of the grid, so a wider grid may do better.")
    if swept == "nu" and tuning.complete and np.isnan(means).any():
        notes.append("– marks a nu that is infeasible in some fold, or too small for how far the classes overlap.")
    headers = (swept, *(tuning.scoring if gamma is None else f"γ = {gamma:g}" for gamma in tuning.gammas))
    grid = Section(f"Held-out {tuning.scoring}, over {tuning.folds}", headers, rows, notes)
    chosen = ", ".join(f"{name} = {value:g}" for name, value in tuning.best_params.items())
    summary = f"Best {tuning.scoring} {figure(tuning.best_score, 4)} at {chosen}. Final fit: {final.summary}"
    if not tuning.complete:
        summary += " The time limit cut the search short."
    sections = [final.sections[0], grid, *final.sections[1:], *lists.extra_sections(tuning.extras)]
    return Page(problem_rows.title("tune", tuning.problem), sections, Mark(tuning.verdict), summary, tuning.cautions)


def record(result: Path | Tuning) -> dict[str, Any]:
    if isinstance(result, Tuning):
        grid = [
            {
                result.problem.loss.swept: result.values[at],
                "gamma": result.gammas[gamma],
                "score": result.scores[at, gamma].mean(),
                "fold_scores": result.scores[at, gamma],
            }
            for at, gamma in np.ndindex(result.scores.shape[:2])
        ]
        own = {
            name: getattr(result, name)
            for name in ("verdict", "best_params", "best_score", "scoring", "complete", "seconds", "cautions")
        }
        return fits.record(result.fit) | own | {"command": "tune", "grid": grid} | lists.extra_records(result.extras)
    tasks = [
        {
            "classes": problem_rows.task_classes(result.problem, number),
            "separable": task.separable,
            "hard_from": task.hard_from,
            "points": [{each.name: getattr(point, each.name) for each in fields(Point)} for point in task.points],
        }
        for number, task in enumerate(result.tasks)
    ]
    common = {
        "command": "path",
        "verdict": result.verdict,
        "gap": result.gap,
        "tolerance": result.tol,
        "seconds": result.seconds,
    }
    common |= problem_rows.record(result.problem) | {result.problem.loss.swept: None}
    return (tasks[0] if len(tasks) == 1 else {"tasks": tasks}) | common
