"""One task's answer, in its loss's own terms."""

import math

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.files.catalogue import known_objective
from cvxsvm.losses import Kind
from cvxsvm.report.page import Section, figure, percent, some, vector
from cvxsvm.workflows.results import Result, TaskResult

_FINDINGS = {"rho": "ρ", "epsilon": "ε", "radius": "Radius"}
# In units of a typical f: a b that is shown as 0, and an interval of b that is shown as a point.
_NO_INTERCEPT, _NO_WIDTH = 1e-13, 1e-6
_NO_NORM = 1e-7  # Of √D, below which w is shown as 0.
_NO_WEIGHT = 1e-6  # Of the largest. A solver leaves less in place of 0.
_KNOWN_DIGITS = 1e-8  # To which a problem file gives its objective.
LARGEST = 8  # Weights that are shown by name.

_Rows = list[tuple[str, str]]


def section(result: Result, task: TaskResult) -> Section:
    audit, symbol, notes = result.command == "audit", _symbol(task), []
    if task.exact_optimum is None:
        rows, optima = _floats(result, task), []
    else:
        from cvxsvm.report.rows import exact

        rows, optima = exact.solution_rows(task, has_intercept=result.problem.intercept), exact.optima_rows(task)
    problem = result.problem
    wide = problem.X.shape[1] > (1 if problem.feature_names else LARGEST)
    if task.linear and wide and problem.norm == "l2" and not task.loss.is_sphere:
        rows.append(("Largest weights", largest_weights(result, task, LARGEST)))
    rows += _quality(task)
    if task.loss.kind is Kind.CLASSES and task.rho and task.margin_level != task.rho:
        notes.append("The model divides w and b by ρ, so that its margins lie at ±1.")
    if task.given and "multipliers" not in task.given:
        notes.append(f"The checks that need {symbol} use the optimum's, which shows the rows where the model is wrong.")
    if (support := task.main.support) is not None:
        rows += _support_vectors(task, hard=math.isinf(result.problem.C)) + optima
        if support.unique is False:
            notes.append(f"{symbol} is not unique: right solvers may differ in it, and even in the support vectors.")
            if task.exact is None and task.linear and result.problem.plain:
                notes.append("--exact says which rows are support vectors in every optimum.")
        if support.unique is None and task.exact_optimum:
            more = " `verify --exact` spends longer on that." if result.command == "solve" else ""
            notes.append(f"So many rows lie on the margin that it was not decided whether {symbol} is unique.{more}")
        notes.append(f"{symbol} is unique. Rows are counted from 0." if support.unique else "Rows are counted from 0.")
    if not audit and len(result.tasks) == 1:
        rows += _known_objective(result, task)
    return Section("The model" if audit else "Solution", rows=rows, notes=notes)


def _floats(result: Result, task: TaskResult) -> _Rows:
    audit, rows = result.command == "audit", [("Objective", figure(task.objective))]
    if task.weights is not None:
        name = "Centre" if task.loss.is_sphere else "w"
        derived = task.given and "weights" not in task.given
        rows.append((f"{name}, from its {_symbol(task)}" if derived else name, vector(task.weights)))
    if result.problem.norm == "l1" and task.weights is not None:
        named = [f"{name}: {figure(weight, 4)}" for name, weight in named_weights(result, task).items()]
        rows.append(("Weights that are not 0", f"{len(named):,} of {len(task.weights):,}; {some(named, 10)}"))
    if result.problem.intercept and task.loss.kind is not Kind.OUTLIERS:  # There ρ or the radius stands for b.
        rows.append(("b", _intercept(task, audit)))
    rows += [(_FINDINGS.get(name, name), figure(value, 8)) for name, value in task.findings.items()]
    if task.loss.kind is Kind.OUTLIERS and not audit:
        rows[-1] = rows[-1][0], rows[-1][1] + _other_boundaries(task)
    return rows


def largest_weights(result: Result, task: TaskResult, most: int) -> str:
    named = named_weights(result, task, most)
    noise = _NO_WEIGHT * max(map(abs, named.values()), default=0)
    return ", ".join(f"{name}: {figure(weight, 3)}" for name, weight in named.items() if abs(weight) > noise) or "none"


def named_weights(result: Result, task: TaskResult, most: int | None = None) -> dict[str, float]:
    """Those that are not 0, the largest first. Columns without names are numbered from 1."""
    if (weights := task.weights) is None:
        return {}
    names, used = result.problem.feature_names, np.flatnonzero(weights)
    order = used[np.argsort(-np.abs(weights[used]), kind="stable")][:most]
    return {names[at] if names else f"column {at + 1}": float(weights[at]) for at in order}


def _symbol(task: TaskResult) -> str:
    return task.loss.wording(hard=False).symbol


def _intercept(task: TaskResult, audit: bool) -> str:
    assert task.certificate is not None and task.intercept is not None
    shown = figure(task.intercept if abs(task.intercept) > _NO_INTERCEPT * task.certificate.unit else 0.0, 8)
    if task.given and "intercept" not in task.given:
        return f"not given; judged at {shown}, the best for its w"
    if audit or (ends := _wide_interval(task)) is None:
        return shown
    return f"{shown}; every b in {_interval(*ends)} is optimal"


def _other_boundaries(task: TaskResult) -> str:
    """The other values of ρ, or of the radius, that are optimal."""
    assert task.certificate is not None
    if _wide_interval(task) is None:
        return ""
    found = (task.loss.findings(end, 0.0, task.certificate.norm) for end in task.certificate.intercept_interval)
    return f"; every one in {_interval(*sorted(value for each in found for value in each.values()))} is optimal"


def _wide_interval(task: TaskResult) -> tuple[float, float] | None:
    assert task.certificate is not None and task.intercept_interval is not None
    low, high = task.intercept_interval
    return (low, high) if high - low > _NO_WIDTH * task.certificate.unit else None


def _interval(low: float, high: float) -> str:
    start = "(−∞" if math.isinf(low) else f"[{figure(low, 8)}"
    return f"{start}, ∞)" if math.isinf(high) else f"{start}, {figure(high, 8)}]"


def _quality(task: TaskResult) -> _Rows:
    """How the model does on its training rows."""
    certificate = task.certificate
    assert certificate is not None
    if task.loss.kind is Kind.NUMBERS:
        return [("Training RMSE", figure(task.rmse, 6))]
    errors = f"{task.errors:,} of {len(task.rows):,} ({percent(task.errors / len(task.rows))})"
    if task.loss.kind is Kind.OUTLIERS:
        return [("Training outliers", errors)]
    name = "Margin 1/‖w‖" if task.rho is None else "Margin ρ/‖w‖"
    has_norm = certificate.norm > _NO_NORM * math.sqrt(max(certificate.lower, 0))
    return [(name, figure(task.margin, 6) if has_norm else "none, as w = 0"), ("Training errors", errors)]


def _support_vectors(task: TaskResult, *, hard: bool) -> _Rows:
    support, wording = task.main.support, task.loss.wording(hard=hard)
    assert support is not None
    kind = "Free support vectors" if wording.bound or hard else "Support vectors"
    rows = [(kind, _listed(support.free, wording.free))]
    if wording.bound:
        rows.append(("Bound support vectors", _listed(support.bound, wording.bound)))
    if len(support.touching):
        rows.append(
            (f"On the {wording.edge} with {wording.symbol} = 0", _listed(support.touching, "not support vectors"))
        )
    return rows


def _listed(rows: Array, meaning: str) -> str:
    return f"{len(rows):,} ({meaning}): row{'s' * (len(rows) > 1)} {some(rows.tolist(), 10)}" if len(rows) else "none"


def _known_objective(result: Result, task: TaskResult) -> _Rows:
    answer = not task.own and result.problem.origin and result.problem.origin.answer
    if not answer or (known := known_objective(answer)) is None:
        return []
    assert task.certificate is not None
    size = abs(float(known)) or task.certificate.scale
    agrees = abs(task.objective - known) <= (2 * result.tol + _KNOWN_DIGITS) * size
    if task.exact_optimum and not isinstance(known, float):
        agrees = task.exact_optimum.objective == known
    return [("Known objective", f"{figure(known)}, which {'agrees' if agrees else 'does NOT agree'}")]
