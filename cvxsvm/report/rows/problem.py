"""What was read, and what was asked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cvxsvm.data.gram import MendedGram
from cvxsvm.data.labels import Kind
from cvxsvm.known_formulations import HINGE
from cvxsvm.losses import OPTIONS
from cvxsvm.multiclass import REST
from cvxsvm.report.page import Section, count, some

if TYPE_CHECKING:
    from cvxsvm.problem import Problem


def task_classes(problem: Problem, number: int) -> list[Any]:
    """The negative class, or None for "the rest", and the positive one."""
    if problem.loss.kind is Kind.NUMBERS:
        return []
    return [None if code == REST else problem.classes[code] for code in problem.pairs[number]]


def task_name(problem: Problem, number: int) -> str:
    return " vs ".join("the rest" if label is None else str(label) for label in task_classes(problem, number))


def title(command: str, problem: Problem) -> str:
    return f"cvxsvm {command}" + (f" {problem.origin.examples.dataset.name}" if problem.origin else "")


def section(problem: Problem, *, swept: bool = False) -> Section:
    """``swept`` leaves out the C, or the ν, that a path varies."""
    preparation = problem.preparation
    table = [
        ("Data", _shape(problem)),
        ("Target", "" if problem.loss.kind is Kind.OUTLIERS else preparation.target or ""),
        ("Classes", _classes(problem) if problem.loss.kind is Kind.CLASSES else ""),
        ("Scaling", "" if preparation.scale == "none" else preparation.scale),
        ("Kernel", str(problem.kernel)),
        ("Loss", "" if problem.formulation else _loss(problem, swept)),
        ("Norm", "l1: ‖w‖₁ in place of ½‖w‖²" if problem.norm == "l1" else ""),
        (
            "Formulation",
            f"yours, {getattr(problem.formulation, '__name__', 'a function')}" if problem.formulation else "",
        ),
        ("C", _C(problem) if problem.loss.takes_C and not swept else ""),
        ("Added", _added(problem)),
    ]
    return Section("Problem", rows=[row for row in table if row[1]], notes=_notes(problem))


def _shape(problem: Problem) -> str:
    (rows, columns), inputs = problem.X.shape, problem.preparation.inputs or ()
    shape = f"{count(rows, 'row')}, {count(len(inputs) or columns, 'column')}"
    if encoded := [each.name for each in inputs if each.categories is not None]:
        shape += f", as {columns:,} features; one-hot encoded: {some(encoded, 8)}"
    return shape


def _classes(problem: Problem) -> str:
    sizes = np.bincount(problem.codes[problem.costs > 0], minlength=len(problem.classes))
    listed = some([f"{label} ({size:,})" for label, size in zip(problem.classes, sizes)])
    if len(problem.pairs) > 1:
        return f"{listed}; one-vs-{'rest' if problem.multiclass == 'ovr' else 'one'}, {len(problem.pairs):,} tasks"
    return f"{listed}; {problem.classes[problem.pairs[0, 1]]} is positive"


def _loss(problem: Problem, swept: bool) -> str:
    """The usual hinge goes without saying."""
    loss = problem.loss.name if swept and not problem.loss.takes_C else str(problem.loss)
    if not problem.intercept:
        return f"{loss}, without an intercept"
    return "" if problem.loss.name == HINGE else loss


def _C(problem: Problem) -> str:
    if np.isinf(problem.C):
        return "inf" if problem.formulation else "inf (the hard margin)"
    weighted = (problem.costs[problem.costs > 0] != 1).any()
    return f"{problem.C:g}, times each row's weight" if weighted else f"{problem.C:g}"


def _added(problem: Problem) -> str:
    added = [f"your {name}" for name in ("constraints", "penalty") if getattr(problem, name) is not None]
    if problem.sign_constraints is not None:
        added.insert(0, f"signs on {count(len(problem.sign_constraints), 'weight')}")
    return ", ".join(added)


def _notes(problem: Problem) -> list[str]:
    notes = list(problem.origin.notes if problem.origin else ())
    if problem.formulation is not None and not problem.linear:
        notes.append(
            "Under a kernel, w is in the coordinates of a factor of K, which any rotation would serve for. So only a "
            "penalty that rotation leaves alone, such as ‖w‖ or ‖w‖², has a meaning."
        )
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
        "loss": problem.loss.name,
        **{name: value for name, value in problem.loss.options.items() if name in OPTIONS},
        "fit_intercept": problem.intercept,
        "norm": problem.norm,
        "C": problem.C if problem.loss.takes_C else None,
        "data": data,
    }
