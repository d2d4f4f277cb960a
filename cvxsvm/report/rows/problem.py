"""What was read, and what was asked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cvxsvm.data.gram import MendedGram
from cvxsvm.multiclass import REST
from cvxsvm.report.page import Section, count, some

if TYPE_CHECKING:
    from cvxsvm.problem import Problem


def task_classes(problem: Problem, number: int) -> list[Any]:
    """The negative class, or None for "the rest", and the positive one."""
    return [None if code == REST else problem.classes[code] for code in problem.pairs[number]]


def task_name(problem: Problem, number: int) -> str:
    return " vs ".join("the rest" if label is None else str(label) for label in task_classes(problem, number))


def title(command: str, problem: Problem) -> str:
    return f"cvxsvm {command}" + (f" {problem.origin.examples.dataset.name}" if problem.origin else "")


def section(problem: Problem, *, with_C: bool = True) -> Section:
    rows, columns = problem.X.shape
    preparation, sizes = (
        problem.preparation,
        np.bincount(problem.codes[problem.costs > 0], minlength=len(problem.classes)),
    )
    shape = f"{count(rows, 'row')}, {count(len(preparation.inputs or ()) or columns, 'column')}"
    if preparation.inputs and (encoded := [each.name for each in preparation.inputs if each.categories is not None]):
        shape += f", as {columns:,} features; one-hot encoded: {some(encoded, 8)}"
    classes = [f"{label} ({size:,})" for label, size in zip(problem.classes, sizes)]
    sense = f"; {problem.classes[problem.pairs[0, 1]]} is positive"
    if len(problem.pairs) > 1:
        sense = f"; one-vs-{'rest' if problem.multiclass == 'ovr' else 'one'}, {len(problem.pairs):,} tasks"
    table = [("Data", shape), ("Target", preparation.target or ""), ("Classes", some(classes) + sense)]
    table += [("Scaling", preparation.scale * (preparation.scale != "none")), ("Kernel", str(problem.kernel))]
    if with_C:
        weighted = (problem.costs[problem.costs > 0] != 1).any()
        table.append(
            (
                "C",
                "inf (the hard margin)"
                if np.isinf(problem.C)
                else f"{problem.C:g}" + ", times each row's weight" * int(weighted),
            )
        )
    added = (
        [f"signs on {count(len(problem.sign_constraints), 'weight')}"] if problem.sign_constraints is not None else []
    )
    added += [f"your {name}" for name in ("constraints", "penalty") if getattr(problem, name) is not None]
    table.append(("Added", ", ".join(added)))
    return Section("Problem", rows=[row for row in table if row[1]], notes=_notes(problem))


def _notes(problem: Problem) -> list[str]:
    notes = list(problem.origin.notes if problem.origin else ())
    if shift := _shift(problem):
        notes.append(
            f"Rounding has left the kernel matrix slightly indefinite, so K + δI is solved, with δ = {shift:.3g}."
        )
    return notes


def _shift(problem: Problem) -> float:
    return problem.gram.shift if isinstance(problem.gram, MendedGram) else 0.0


def record(problem: Problem) -> dict[str, Any]:
    preparation = problem.preparation
    data = {"rows": problem.X.shape[0], "columns": problem.X.shape[1], "target": preparation.target}
    data |= {
        "features": problem.feature_names,
        "scale": preparation.scale,
        "notes": _notes(problem),
    }
    return {
        "classes": problem.classes,
        "kernel": str(problem.kernel),
        "kernel_shift": _shift(problem),
        "C": problem.C,
        "data": data,
    }
