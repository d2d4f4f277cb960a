"""The primal against the dual, row by row: where each row lies, its multipliers, and their products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.losses import Kind
from cvxsvm.verifier.support import margin_tolerance
from cvxsvm.workflows.displayed import Displayed

if TYPE_CHECKING:
    from cvxsvm.workflows.exact_answers import ExactOptimum
    from cvxsvm.workflows.results import TaskResult

# Where a row with no multiplier lies, if not at the edge of its loss.
_CLEAR = {Kind.CLASSES: "beyond the margin", Kind.NUMBERS: "inside the tube", Kind.OUTLIERS: "inside the boundary"}
_ROUNDINGS = 100  # A polished point is exact to about so many allowances for rounding.


class RowTable(Displayed, Sequence[dict[str, Any]]):
    """A sequence of rows, each a dict, which ``pandas.DataFrame`` takes. ``table["margin"]`` is one column."""

    kind = "rows"

    def __init__(self, columns: dict[str, Array], symbol: str) -> None:
        self.columns, self.symbol = columns, symbol

    def __len__(self) -> int:
        return len(self.columns["row"])

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.columns[key]
        if isinstance(key, slice):
            return RowTable({name: values[key] for name, values in self.columns.items()}, self.symbol)
        return {name: values.item(key) for name, values in self.columns.items()}

    def __repr__(self) -> str:
        return str(self)


def columns_of(task: TaskResult, labels: Array) -> dict[str, Array]:
    """``labels`` is for every input row. What a loss does not have is NaN.

    Beyond classes, a row's margin is how far it lies inside the tube or the boundary.
    """
    if task.exact_optimum is not None:
        return _exact_columns(task, task.exact_optimum, labels)
    certificate, loss, rows, bounds = task.certificate, task.loss, task.rows[task.once], task.bounds[task.once]
    assert certificate is not None and task.decisions is not None
    coefficients, residuals, level, more = task.coefficients, task.y[task.once] - task.decisions, 0.0, {}
    rounding = _ROUNDINGS * certificate.margin_error  # Within it a row is at the edge, so its products are exactly 0.
    residuals[np.abs(residuals) <= rounding] = 0.0
    if loss.kind is Kind.CLASSES:
        margins, level, sides = certificate.margins, 1.0 if task.rho is None else task.rho, task.signs
    elif loss.kind is Kind.NUMBERS:
        margins, sides, more = (task.epsilon or 0.0) - np.abs(residuals), np.sign(residuals), {"residual": residuals}
    else:
        margins, sides = task.decisions, np.ones(len(rows))
    beyond = margins - level
    beyond[np.abs(beyond) <= rounding] = 0.0
    slacks, sizes, curvatures = np.maximum(-beyond, 0.0) + 0.0, np.abs(coefficients), loss.curvatures(bounds)
    others, products = np.full(len(rows), np.nan), sizes * (beyond + slacks)
    low, high = task.box
    if curvatures is not None:
        called_for = np.clip(sides * slacks / curvatures, low, high)
        products += np.abs(
            (called_for - coefficients) * (sides * slacks - curvatures * (called_for + coefficients) / 2)
        )
    elif np.isfinite(bounds[0]):
        sides = np.where((slacks > 0) | (coefficients == 0), sides, np.sign(coefficients))
        others = np.abs(np.where(sides >= 0, high, low) - coefficients)
    return {
        "row": rows,
        "label": labels[rows],
        **more,
        "margin": level + beyond,
        "slack": slacks,
        "multiplier": certificate.multipliers if loss.kind is Kind.CLASSES else coefficients,
        "slack_multiplier": others,
        "margin_product": products,
        "slack_product": others * slacks,
        "role": _roles(task, beyond),
    }


def _exact_columns(task: TaskResult, exact: ExactOptimum, labels: Array) -> dict[str, Array]:
    """In Fractions."""
    rows, found, support = exact.table.rows, exact.table.columns(), exact.support
    missing = np.full(len(rows), np.nan)
    numbers = "margin", "slack", "multiplier", "slack_multiplier", "margin_product", "slack_product"
    columns = {"row": rows, "label": labels[rows]} | ({"residual": found["residual"]} if "residual" in found else {})
    columns |= {name: found.get(name, missing) for name in numbers}
    kinds = [np.isin(rows, each) for each in (support.bound, support.free, support.touching, rows)]
    columns["role"] = np.array(_role_names(task), dtype=object)[np.argmax(kinds, axis=0)]
    if exact.support_in:  # Off the margin, a row's multiplier is the same in all optima.
        elsewhere = np.where(kinds[0], "every", "none").tolist()
        columns["optima"] = np.array(list(map(exact.support_in.get, rows.tolist(), elsewhere)), dtype=object)
    return columns


def _role_names(task: TaskResult) -> list[str]:
    wording = task.loss.wording(hard=False)
    free = "support vector" if wording.bound is None else "free support vector"
    return ["bound support vector", free, f"on the {wording.edge}", _CLEAR[task.loss.kind]]


def _roles(task: TaskResult, beyond: Array) -> Array:
    assert task.certificate is not None
    near = margin_tolerance(task.certificate) * task.certificate.unit
    (low, high), own = task.box, task.coefficients
    room = margin_tolerance(task.certificate) * np.abs(own).max()
    outside = (own < low - room) | (own > high + room)
    cases = [outside, task.at_bound, own != 0, np.abs(beyond) <= near, beyond > 0]
    names = np.array(["multiplier out of its range", *_role_names(task), "has a loss, but no multiplier"], dtype=object)
    return names[np.select(cases, range(len(cases)), len(cases))]
