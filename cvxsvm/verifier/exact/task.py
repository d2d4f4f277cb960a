"""The signed task of ``cvxsvm.task``, with every number rational. It is on the user's own rows, never centred."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import ExactGram, exact_gram
from cvxsvm.data.exact.numbers import ONE, ZERO, Reader, objects, read_all, total, zeros
from cvxsvm.data.exact.work import NoExactAnswer, Work
from cvxsvm.losses import Loss
from cvxsvm.task import Task
from cvxsvm.verifier.exact.convexity import check_convex


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactTask:
    floats: Task  # For its signs, its groups and its wording. None of its numbers is used.
    gram: ExactGram
    y: Array
    targets: Array
    target_errors: Array  # Not 0 only for a sphere, whose targets are the kernel's own values.
    low: Array  # 0 where the box has no such end.
    high: Array
    has_low: Array
    has_high: Array
    curvatures: Array | None
    totals: Array
    loss: Loss  # With rational options.

    @classmethod
    def of(cls, task: Task, read: Reader, work: Work, costs: Array | None = None) -> ExactTask:
        """The loss's own methods make the numbers, from exact ones. ``costs`` stand in for the task's rounded ones."""
        gram, loss = exact_gram(task.gram.source(), read, work), copy.copy(task.loss)
        vars(loss).update({name: read(value) for name, value in loss.options.items() if isinstance(value, float)})
        signs, costs = task.signs.astype(int).astype(object), read_all(task.costs, read) if costs is None else costs
        y, errors = gram.diagonal() if loss.is_sphere else (read_all(task.y, read), zeros(len(task)))
        total_cost: Any = total(costs) / loss.copies
        try:
            price: Any = ONE if task.hard else loss.price(read(task.C), total_cost)
            bounds = np.full(len(task), np.inf) if task.hard else price * costs
            low, high = loss.box(signs, bounds)
            targets, curvatures = loss.targets(y, signs), loss.curvatures(bounds)
            totals = _rational(objects(loss.totals(price * total_cost) if task.intercept else ()), read)
        except TypeError:
            raise NoExactAnswer(
                f"The loss {loss.name} has no exact form, as it mixes in floats; write x / 2 for 0.5 * x."
            ) from None
        has_low, has_high = low != -math.inf, high != math.inf
        low, high = _rational(np.where(has_low, low, 0), read), _rational(np.where(has_high, high, 0), read)
        if loss.has_totals:  # The largest ν is allowed however it was rounded, so a ν just above it stands for it.
            room = (total((high if own > 0 else low)[rows]) / own for own, rows in zip(totals, task.sums.members))
            totals = totals * min(ONE, *room)
        return cls(
            floats=task,
            gram=gram,
            y=y,
            targets=_rational(targets, read),
            target_errors=errors,
            low=low,
            high=high,
            has_low=has_low,
            has_high=has_high,
            curvatures=None if curvatures is None else _rational(curvatures, read),
            totals=totals,
            loss=loss,
        )

    def with_precision(self, bits: int) -> ExactTask:
        if bits == self.gram.bits:
            return self
        task = replace(self, gram=self.gram.with_precision(bits))
        if not self.loss.is_sphere:
            return task
        y, errors = task.gram.diagonal()
        return replace(task, y=y, targets=self.loss.targets(y, self.floats.signs), target_errors=errors)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def groups(self) -> Array:
        return self.floats.sums.groups

    @property
    def value_factor(self) -> int:
        return int(self.loss.value_factor)

    @cached_property
    def convex(self) -> bool:
        """True, or else it refuses the kernel. Without it the dual bounds nothing."""
        check_convex(self.gram, balanced=len(self.totals) > 0 and total(self.totals) == 0)
        return True

    def sums(self, coefficients: Array) -> Array:
        """Σβᵢ over each group."""
        return objects(total(coefficients[rows]) for rows in self.floats.sums.members)

    def spread(self, intercepts: Array, rows: Array | slice = slice(None)) -> Array | fmpq:
        """Each row's own intercept."""
        return intercepts[self.groups[rows]] if len(intercepts) else ZERO

    def can_rise(self, coefficients: Array) -> Array:
        return ~self.has_high | (coefficients < self.high)

    def can_fall(self, coefficients: Array) -> Array:
        return ~self.has_low | (coefficients > self.low)

    def inside(self, coefficients: Array) -> Array:
        return self.can_rise(coefficients) & self.can_fall(coefficients)

    def clipped(self, coefficients: Array) -> Array:
        """The nearest point of the box."""
        coefficients = np.where(self.can_rise(coefficients), coefficients, self.high)
        return np.where(self.can_fall(coefficients), coefficients, self.low)

    def slopes(self, residuals: Array, coefficients: Array) -> Array:
        """rᵢ − dᵢβᵢ, the dual's gradient."""
        return residuals if self.curvatures is None else residuals - self.curvatures * coefficients

    def losses(self, residuals: Array) -> Array:
        """ℓᵢ(rᵢ), the largest βrᵢ − ½dᵢβ² in the box. Not for the hard margin, where that may be infinite."""
        if self.curvatures is None:
            return np.where(residuals > 0, self.high, self.low) * residuals
        best = self.clipped(residuals / self.curvatures)
        return best * (residuals - self.curvatures * best / 2)


def _rational(values: Array, read: Reader) -> Array:
    """A loss may give plain numbers, such as 0, among the exact ones."""
    if values.dtype != object:
        return read_all(values, read)
    return objects(read(value) if isinstance(value, float) else fmpq(value) for value in values.tolist())
