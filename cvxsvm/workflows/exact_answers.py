"""What ``result.exact`` holds, in the user's terms and in Python's own Fractions."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import ExactLinearGram
from cvxsvm.data.exact.numbers import ONE, ZERO, as_fraction, nearest_float, objects, total
from cvxsvm.losses import Kind
from cvxsvm.solvers.exact.optima import Optima
from cvxsvm.verifier import Check
from cvxsvm.verifier.exact.marking import Marks
from cvxsvm.verifier.exact.proof import Proof
from cvxsvm.verifier.exact.support import intercept_interval, on_margin
from cvxsvm.verifier.exact.task import ExactTask
from cvxsvm.verifier.support import Support


@dataclass(frozen=True)
class ExactOverlap:
    """No hard margin exists: with these shares of its rows, each class has the same average."""

    shares: dict[int, Fraction]


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactBounds:
    """The optimum lies in [lower, upper], with no allowance and no estimate."""

    lower: Fraction = field(repr=False)
    upper: Fraction = field(repr=False)
    value: float  # The nearest float.
    gap: float
    checks: tuple[Check, ...] = field(repr=False)
    marks: Marks | None = None  # In an audit.


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactOptimum(ExactBounds):
    """A primal and a dual point whose objectives are equal."""

    weights: list[Fraction] | None = field(repr=False)  # Under the linear kernel.
    intercept: Fraction = field(repr=False)
    intercept_interval: tuple[Fraction | None, Fraction | None] = field(repr=False)
    findings: dict[str, Fraction] = field(repr=False)  # The loss's "rho", "epsilon" or "squared_radius".
    # For each row on the margin, whether "every", "some" or "none" of the optima has it as a support vector.
    support_in: dict[int, str] | None = field(repr=False)
    support: Support = field(repr=False)
    table: ExactRows = field(repr=False)

    @property
    def objective(self) -> Fraction:
        return self.upper

    @cached_property
    def multipliers(self) -> list[Fraction]:
        """For every input row, as in a result."""
        multipliers = np.full(self.table.total_rows, Fraction(0), dtype=object)
        used = np.flatnonzero(self.table.multipliers)
        multipliers[self.table.rows[used]] = fractions(self.table.multipliers[used])
        return list(multipliers)


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactRows:
    """The user's rows in the task, once each. The numbers are FLINT's, which reduces long fractions far sooner."""

    rows: Array
    total_rows: int
    coefficients: Array  # β
    multipliers: Array  # λ for classes, and otherwise β.
    low: Array | None  # None if the loss has no μ.
    high: Array | None
    level: fmpq  # The margin of a row at the edge of its loss,
    beyond: Array  # and how far each row is past that.
    residuals: Array | None  # Of a regression.

    def columns(self) -> dict[str, Array]:
        """As in the table of rows."""
        slacks = np.maximum(-self.beyond, ZERO)
        columns = {} if self.residuals is None else {"residual": self.residuals}
        columns |= {"margin": self.level + self.beyond, "slack": slacks, "multiplier": self.multipliers}
        columns["margin_product"] = np.abs(self.coefficients) * (self.beyond + slacks)
        if self.low is not None and self.high is not None:
            side = self.high + self.low if self.residuals is None else self.residuals
            rising = np.where(self.coefficients == 0, side >= 0, self.coefficients > 0)
            columns["slack_multiplier"] = np.abs(np.where(rising, self.high, self.low) - self.coefficients)
            columns["slack_product"] = columns["slack_multiplier"] * slacks
        return {name: fractions(values) for name, values in columns.items()}


def fractions(values: Array) -> Array:
    return objects(map(as_fraction, values))


def answer_of(
    task: ExactTask, proof: Proof, total_rows: int, optima: Optima | None, marks: Marks | None
) -> ExactBounds:
    """``proof`` holds."""
    bounds = {"lower": as_fraction(proof.lower), "upper": as_fraction(proof.upper), "value": nearest_float(proof.upper)}
    common = bounds | {"gap": proof.gap, "checks": proof.checks, "marks": marks}
    if not proof.rational:
        return ExactBounds(**common)  # type: ignore[arg-type]
    answer, table = proof.answer, _rows(task, proof, total_rows)
    intercept = total(answer.intercepts) / max(len(answer.intercepts), 1)
    low, high = (None if end is None else as_fraction(end) for end in intercept_interval(task, proof))
    listed = optima is not None and optima.unique is False
    return ExactOptimum(
        **common,  # type: ignore[arg-type]
        weights=list(fractions(answer.weights)) if isinstance(task.gram, ExactLinearGram) else None,
        intercept=as_fraction(intercept),
        intercept_interval=(low, high),
        findings={name: as_fraction(value) for name, value in _findings(task, proof, table).items()},
        support_in=dict(zip(optima.rows.tolist(), optima.support_in.tolist())) if optima and listed else None,
        support=_support(task, proof, table, optima),
        table=table,
    )


def _by_row(task: ExactTask, values: Array) -> Array:
    return values if task.loss.copies == 1 else values.reshape(task.loss.copies, -1).sum(axis=0)


def _rows(task: ExactTask, proof: Proof, total_rows: int) -> ExactRows:
    loss, coefficients, intercepts = task.loss, _by_row(task, proof.answer.coefficients), proof.answer.intercepts
    positive, level, residuals = task.floats.signs > 0, ZERO, None
    multipliers = np.where(positive, coefficients, -coefficients) if loss.kind is Kind.CLASSES else coefficients
    if loss.kind is Kind.CLASSES:
        level = (intercepts[1] - intercepts[0]) / 2 if loss.has_totals else ONE
        beyond = np.where(positive, -proof.residuals, proof.residuals)
    elif loss.kind is Kind.OUTLIERS:
        beyond = -task.value_factor * proof.residuals
    else:  # A row's two residuals lie ε to either side of y − f.
        residuals = _by_row(task, proof.residuals) / loss.copies
        beyond = residuals[0] - proof.residuals[0] - np.abs(residuals)
    bounded = task.curvatures is None and not task.floats.hard
    return ExactRows(
        rows=task.floats.rows[: len(coefficients)],
        total_rows=total_rows,
        coefficients=coefficients,
        multipliers=multipliers,
        low=_by_row(task, task.low) if bounded else None,
        high=_by_row(task, task.high) if bounded else None,
        level=level,
        beyond=beyond,
        residuals=residuals,
    )


def _findings(task: ExactTask, proof: Proof, table: ExactRows) -> dict[str, fmpq]:
    names, intercepts = task.floats.loss.findings(0.0, 0.0, 0.0), proof.answer.intercepts
    if "radius" in names:
        return {"squared_radius": 2 * intercepts[0] + task.gram.squared_norm(proof.answer.weights)[0]}
    if "rho" in names:
        return {"rho": table.level if task.loss.kind is Kind.CLASSES else -intercepts[0]}
    if "epsilon" in names and table.residuals is not None:
        return {"epsilon": table.residuals[0] - proof.residuals[0]}
    return {}


def _support(task: ExactTask, proof: Proof, table: ExactRows, optima: Optima | None) -> Support:
    own, (has_low, has_high) = table.coefficients, (_by_row(task, ends) for ends in (task.has_low, task.has_high))
    at_an_end = ((has_low == task.loss.copies) & (own == _by_row(task, task.low))) | (
        (has_high == task.loss.copies) & (own == _by_row(task, task.high))
    )
    used, near = own != 0, _by_row(task, on_margin(task, proof)) > 0
    unique = True if task.curvatures is not None else None if optima is None else optima.unique
    rows = table.rows
    return Support(rows[used & ~at_an_end], rows[used & at_an_end], rows[~used & near], unique)
