"""The table of rows."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from cvxsvm.losses import Kind, Wording
from cvxsvm.report.page import Page, Section, figure
from cvxsvm.workflows.results import Result, TaskResult
from cvxsvm.workflows.row_table import RowTable, columns_of

MOST_PRINTED = 20  # With a result. More would not fit on a blackboard.
_MOST_DISPLAYED = 60  # Of a table that is displayed by itself.
_DIGITS, _NO_PRODUCT = 6, 1e-12  # The second is relative to the objective.


def section(result: Result, task: TaskResult) -> Section:
    assert task.certificate is not None
    wording, columns = task.loss.wording(hard=False), columns_of(task, result.problem.labels)
    level = "" if task.loss.kind is not Kind.CLASSES else " − 1" if task.rho is None else " − ρ"
    for name in () if task.exact_optimum else ("margin_product", "slack_product"):
        columns[name] = np.where(columns[name] < _NO_PRODUCT * task.certificate.scale, 0.0, columns[name])
    headers = _headers(wording.symbol) | _products(wording, level, has_slack=bool(np.isfinite(task.bounds[0])))
    note = "At the optimum each product is 0, which is complementary slackness"
    if task.loss.curvatures(task.bounds) is not None:
        headers["margin_product"], note = "Its gap", "At the optimum each row's part of the gap is 0"
    if task.loss.kind is Kind.NUMBERS:
        note += f". The residual is r, and m = {'ε − |r|' if task.epsilon else '−|r|'}"
    elif task.loss.kind is Kind.OUTLIERS:
        note += ". Here m is the decision value f"
    notes = [f"{note}."]
    if "optima" in columns:
        notes.append("The last column says whether every optimum, some or none have the row as a support vector.")
    return _section(columns, headers, notes)


def _headers(symbol: str) -> dict[str, str]:
    return {"residual": "r", "margin": "Margin m", "slack": "ξ", "multiplier": symbol, "slack_multiplier": "μ"}


def _products(wording: Wording, level: str, *, has_slack: bool) -> dict[str, str]:
    size = "λ" if wording.symbol == "λ" else f"|{wording.symbol}|"
    return {"margin_product": f"{size}(m{level}{' + ξ' if has_slack else ''})", "slack_product": "μξ"}


def _section(columns: dict[str, Any], headers: dict[str, str], notes: Sequence[str]) -> Section:
    """A column that the loss does not have is left out."""
    shown = {name: values.tolist() for name, values in columns.items() if not all(map(_is_missing, values.tolist()))}
    cells = [
        [figure(each, _DIGITS) if isinstance(each, float | Fraction) else str(each) for each in values]
        for values in shown.values()
    ]
    names = [headers.get(name, name.replace("_", " ").capitalize()) for name in shown]
    return Section("Rows", names, list(zip(*cells)), notes)


def _is_missing(value: Any) -> bool:
    return value is None or value != value


def page(table: RowTable) -> Page:
    notes = [f"These are the first {_MOST_DISPLAYED} of {len(table):,}."] if len(table) > _MOST_DISPLAYED else []
    notes.append("The products are each multiplier times its constraint's slack, and are 0 at the optimum.")
    return Page("cvxsvm rows", [_section(table[:_MOST_DISPLAYED].columns, _headers(table.symbol), notes)])


def record(table: RowTable) -> dict[str, Any]:
    return dict(table.columns)
