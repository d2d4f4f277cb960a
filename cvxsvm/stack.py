"""All the tasks of a small problem end to end, so that each step is one array operation for them all."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Gram
from cvxsvm.multiclass import tasks_of_classes
from cvxsvm.problem import Problem
from cvxsvm.sums import Sums
from cvxsvm.task import Task


@dataclass(eq=False)
class _StackedSums(Sums):
    """``totals`` has a line for each task, and ``places`` says where each row's own stands in it."""

    places: Array

    def __len__(self) -> int:
        return self.totals.shape[1]

    def of(self, values: Array) -> Array:
        if not len(self):
            return self.totals
        return np.bincount(self.places, values, self.totals.size).reshape(self.totals.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stack(Task):
    """Where a Task's sum over its rows is one number, a Stack's has one for each task.

    Its ``gram`` has each of the user's rows once, and row i of the stack is that gram's row ``points[i]``.
    """

    used: Array  # The user's rows that take part, which are the gram's.
    points: Array
    numbers: Array  # Of each row's task.
    starts: Array  # Of each task's rows, and then their end.

    @classmethod
    def of(cls, problem: Problem, costs: Array | None = None) -> Stack:
        """For a plain problem. With other ``costs``, as in a fold, its gram keeps every row."""
        total, pairs = len(problem.codes), problem.pairs
        used = problem.costs.nonzero()[0] if costs is None else np.arange(total)
        gram = problem.gram if len(used) == total else problem.gram.subset(used)
        costs = problem.costs if costs is None else costs
        if len(pairs) == 1:
            task = problem.task(costs=costs)
            own = {name: getattr(task, name) for name in ("y", "signs", "costs", "total_cost", "rows")}
            numbers, starts = np.zeros(len(task), np.intp), np.array([0, len(task)])
        else:
            rows = costs.nonzero()[0]
            tasks = tasks_of_classes(pairs, len(problem.classes))[problem.codes[rows]]
            numbers, rows = np.divmod(np.sort(tasks * total + rows[:, None], axis=None), total)
            signs = np.where(problem.codes[rows] == pairs[numbers, 1], 1.0, -1.0)
            own = {"y": signs, "signs": signs, "costs": costs[rows], "total_cost": math.nan, "rows": rows}
            starts = numbers.searchsorted(np.arange(len(pairs) + 1))
        points = own["rows"] if len(used) == total else used.searchsorted(own["rows"])
        places = {"used": used, "points": points, "numbers": numbers, "starts": starts}
        return cls(gram=gram, loss=problem.loss, C=problem.C, intercept=problem.intercept, **own, **places)

    def negatives_first(self) -> tuple[Stack, Array]:
        """With each task's rows in that order, and where each of them stood."""
        order = np.argsort(2 * self.numbers + (self.signs > 0), kind="stable")
        own = {name: getattr(self, name)[order] for name in ("y", "signs", "costs", "rows", "points")}
        return replace(self, **own), order

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    def summed(self, values: Array) -> Any:
        return np.add.reduceat(values, self.starts[:-1])

    def dot(self, left: Array, right: Array) -> Any:
        return self.summed(left * right)

    @cached_property
    def sums(self) -> Sums:
        capacities = self.summed(self.bounds) / self.loss.copies if self.loss.has_totals else 0.0
        own = self.loss.totals(capacities) if self.intercept else ()
        totals = np.empty((self.count, len(own)))
        for group, total in enumerate(own):
            totals[:, group] = total
        if len(own) < 2:
            return _StackedSums(totals, np.zeros(len(self), np.intp), self.numbers)
        groups = (self.signs < 0).astype(np.intp)
        return _StackedSums(totals, groups, 2 * self.numbers + groups)

    def table(self, coefficients: Array) -> Array:
        """β with a line for each of the gram's rows, and a column for each task."""
        return np.bincount(self.cells, coefficients, len(self.gram) * self.count).reshape(-1, self.count)

    @cached_property
    def cells(self) -> Array:
        """Where each row stands in such a table, once that is flattened."""
        return self.points * self.count + self.numbers

    def with_gram(self, gram: Gram) -> Stack:
        other = copy.copy(self)  # It keeps what has been computed.
        vars(other)["gram"] = gram
        return other

    def part(self, number: int) -> slice:
        return slice(self.starts[number], self.starts[number + 1])

    def task(self, number: int, gram: Gram) -> Task:
        rows = self.part(number)
        return Task(
            gram=gram,
            loss=self.loss,
            y=self.y[rows],
            signs=self.signs[rows],
            costs=self.costs[rows],
            total_cost=float(self.costs[rows].sum()) / self.loss.copies,
            C=self.C,
            rows=self.rows[rows],
            intercept=self.intercept,
        )
