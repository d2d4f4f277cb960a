"""What exact arithmetic proved."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Any

from cvxsvm.losses import Kind
from cvxsvm.report.page import Mark, Section, figure, is_short, small, some, vector
from cvxsvm.report.rows.evidence import check_record
from cvxsvm.solvers.exact.optima import EVERY, NONE, SOME, UNDECIDED
from cvxsvm.verifier import VERIFIED
from cvxsvm.workflows.exact_answers import ExactBounds, ExactOptimum, ExactOverlap
from cvxsvm.workflows.results import Result, TaskResult

_DIGITS_SHOWN, _DIGITS_RECORDED = 24, 40  # Of each bound, in a headline and in the JSON.
_SUPPORT_IN = {EVERY: "in every optimum", SOME: "in some optima", NONE: "in no optimum"}
_PARTS = {"weights": "w", "intercept": "b", "objective": "Objective"}


def summary(result: Result, task: TaskResult) -> str:
    """For a result whose worst task has exact bounds."""
    if len(result.tasks) > 1:
        verified = sum(each.verdict == VERIFIED for each in result.tasks)
        how = "exactly" if all(isinstance(each.exact, ExactOptimum) for each in result.tasks) else "in ball arithmetic"
        done = "are verified against optima proved" if result.command == "audit" else "are proved"
        text = f"{verified:,} of {len(result.tasks):,} tasks {done} {how}."
    elif task.exact.marks is not None:
        text = _marked(task)
    elif isinstance(task.exact, ExactOptimum):
        text = f"Proved exactly: P = D {_equal_to(task.exact.objective)}, and every optimality condition holds."
    else:
        text = f"Proved in ball arithmetic: the optimum lies in {_enclosure(task.exact)}."
    missed = [each.certificate for each in result.tasks if each.proved and each.model_verdict != each.verdict]
    if gaps := [certificate.gap for certificate in missed if certificate is not None]:
        known = f" (its gap may be up to {small(max(gaps))})" if math.isfinite(max(gaps)) else ""
        text += (
            f" The model that predicts is that optimum rounded to float64, and is not verified{known}; "
            "for a model to use, scale the columns or lower C."
        )
    return text


def _equal_to(value: Fraction) -> str:
    if is_short(value):
        return f"= {value}"
    digits = math.ceil(max(abs(value.numerator), value.denominator).bit_length() * math.log10(2))
    return f"≈ {_decimal(value, 12, ROUND_HALF_EVEN)} (a fraction of about {digits:,} digits)"


def _decimal(value: Fraction, digits: int, rounding: str) -> str:
    return f"{Context(prec=digits, rounding=rounding).divide(Decimal(value.numerator), Decimal(value.denominator)):g}"


def _enclosure(exact: ExactBounds) -> str:
    return (
        f"[{_decimal(exact.lower, _DIGITS_SHOWN, ROUND_FLOOR)}, {_decimal(exact.upper, _DIGITS_SHOWN, ROUND_CEILING)}]"
    )


def _marked(task: TaskResult) -> str:
    exact, rational = task.exact, isinstance(task.exact, ExactOptimum)
    optimum = f"The optimum is {figure(exact.objective)}." if rational else f"The optimum lies in {_enclosure(exact)}."
    if (excess := exact.marks.excess) is not None:
        if excess == 0:
            return f"The model is exactly optimal. {optimum}"
        if math.isinf(excess):
            return f"In exact arithmetic, the model breaks a constraint. {optimum}"
        side = "within" if exact.marks.holds else "beyond"
        return f"In exact arithmetic, the model's gap is {small(excess)}, which is {side} the tolerance. {optimum}"
    if exact.marks.holds:
        return f"The answer is {'exactly right' if rational else 'right to 20 digits, in ball arithmetic'}. {optimum}"
    wrong = [name for name, right in exact.marks.right.items() if not right]
    near = (
        " It is within the tolerance, but --exact allows no error."
        if task.certificate and task.certificate.holds
        else ""
    )
    return f"The answer is not exactly right in its {' and '.join(wrong)}. {optimum}{near}"


def sections(task: TaskResult, *, with_checks: bool) -> list[Section]:
    exact = task.exact
    if not isinstance(exact, ExactBounds):
        return []
    if exact.marks is not None:
        return [] if exact.marks.excess is not None else [_marks(task)]
    if not with_checks:
        return []
    rows = [
        (check.condition.value, check.statement, small(check.value), Mark("holds" if check.holds else "fails"))
        for check in exact.checks
    ]
    how = "in fractions" if isinstance(exact, ExactOptimum) else "with each value of the kernel in a ball that holds it"
    note = f"These were computed {how}. Each number in the data is read as its shortest decimal, so 0.1 is 1/10."
    return [Section("Exact checks", ("Check", "Statement", "Error", ""), rows, [note])]


def _marks(task: TaskResult) -> Section:
    exact, symbol, right = task.exact, task.loss.wording(hard=False).symbol, {}
    if isinstance(exact, ExactOptimum):
        right = {
            "weights": vector(exact.weights or ()),
            "intercept": intercept(exact),
            "multipliers": vector(exact.multipliers) + ("" if exact.support.unique else ", or any other optimum"),
            "objective": figure(exact.objective),
        }
    rows = [
        (_PARTS.get(name, symbol), Mark("right" if mark else "wrong"), right.get(name, "–"))
        for name, mark in exact.marks.right.items()
    ]
    return Section("Marks", ("Part", "Yours is", "The optimum has"), rows)


def intercept(exact: ExactOptimum) -> str:
    return figure(exact.intercept, 8) + _others("b", *exact.intercept_interval)


def _others(name: str, low: Fraction | None, high: Fraction | None) -> str:
    if low is not None and low == high:
        return ""
    start = "(−∞" if low is None else f"[{figure(low, 8)}"
    return f"; every {name} in {start}, {'∞)' if high is None else f'{figure(high, 8)}]'} is optimal"


def solution_rows(task: TaskResult, *, has_intercept: bool) -> list[tuple[str, str]]:
    exact = task.exact
    rows = [("Objective", figure(exact.objective))]
    if exact.weights is not None:
        rows.append(("Centre" if task.loss.is_sphere else "w", vector(exact.weights)))
    if task.loss.kind is not Kind.OUTLIERS:
        rows += [("b", intercept(exact))] if has_intercept else []
        return rows + [({"rho": "ρ", "epsilon": "ε"}[name], figure(value, 8)) for name, value in exact.findings.items()]
    # Here ρ is −b, and R² is 2b and a constant.
    (name, slope), (value,) = ("R²", 2) if task.loss.is_sphere else ("ρ", -1), exact.findings.values()
    ends = [None if end is None else value + slope * (end - exact.intercept) for end in exact.intercept_interval]
    return [*rows, (name, figure(value, 8) + _others(name, *(ends if slope > 0 else ends[::-1])))]


def optima_rows(task: TaskResult) -> list[tuple[str, str]]:
    """Of the rows on the margin, where λ is not unique."""
    rows, support_in = [], task.exact.support_in or {}
    for kind, words in _SUPPORT_IN.items() if support_in else ():
        chosen = [row for row, own in support_in.items() if own == kind]
        listed = f"{len(chosen):,}: row{'s' * (len(chosen) > 1)} {some(chosen, 10)}" if chosen else "none"
        rows.append((f"On the {task.loss.wording(hard=False).edge}, a support vector {words}", listed))
    if undecided := sum(own == UNDECIDED for own in support_in.values()):
        rows.append(("Not decided", f"{undecided:,}; `verify --exact` spends up to a few minutes on them"))
    return rows


def hard_margin_note(exact: Any) -> str:
    if isinstance(exact, ExactOverlap):
        return "That is proved exactly."
    if not isinstance(exact, ExactOptimum):
        return f"Proved in ball arithmetic: its optimum lies in {_enclosure(exact)}."
    weights = "" if exact.weights is None else f"w = {vector(exact.weights)} and "
    return f"Proved exactly: P = D {_equal_to(exact.objective)}, at {weights}b = {figure(exact.intercept, 8)}."


def record(exact: Any) -> dict[str, Any]:
    """Fractions become text, with every digit."""
    if isinstance(exact, ExactOverlap):
        return {"rows": list(exact.shares), "shares": list(exact.shares.values())}
    found: dict[str, Any] = {
        "lower": _decimal(exact.lower, _DIGITS_RECORDED, ROUND_FLOOR),
        "upper": _decimal(exact.upper, _DIGITS_RECORDED, ROUND_CEILING),
    }
    if isinstance(exact, ExactOptimum):
        names = "objective", "weights", "intercept", "intercept_interval", "multipliers", "support_in"
        found = {name: getattr(exact, name) for name in names} | exact.findings
    if exact.marks is not None:
        found |= {"right": exact.marks.right, "excess": exact.marks.excess}
    return found | {"checks": list(map(check_record, exact.checks))}
