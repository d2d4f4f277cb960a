"""Rows that act as one. A group's weight is the sum of its rows', and they share its β in proportion to theirs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solution import Solution
from cvxsvm.task import Task

DROPPED = -1


@dataclass(frozen=True, eq=False)
class Grouping:
    """The rows of a group have one sign, and so boxes of one shape."""

    full: Task
    groups: Array  # The group of each row, or DROPPED.
    leaders: Array  # One row of each group.

    @classmethod
    def by(cls, task: Task, keys: Array, used: Array | None = None) -> Grouping:
        """The groups are in the order of their keys. ``used`` lists the rows that are not dropped, if any is."""
        if used is None:
            _, leaders, groups = np.unique(keys, return_index=True, return_inverse=True)
            return cls(task, groups, leaders)
        groups = np.full(len(task), DROPPED)
        _, first, groups[used] = np.unique(keys[used], return_index=True, return_inverse=True)
        return cls(task, groups, used[first])

    @classmethod
    def of_twins(cls, task: Task) -> Grouping:
        return cls.by(task, task.twins())

    def __len__(self) -> int:
        return len(self.leaders)

    def summed(self, values: Array) -> Array:
        return np.bincount(self.groups + 1, values)[1:]  # The dropped rows go to a place of their own.

    @cached_property
    def shares(self) -> Array:
        """Each row's part of its group's weight."""
        totals = np.append(self.summed(self.full.costs), np.inf)[self.groups]
        return self.full.costs / np.where(totals > 0, totals, np.inf)

    def shared(self, values: Array) -> Array:
        """Each group's value divided among its rows."""
        return values[self.groups] * self.shares

    def multipliers(self, own: Array, grouped: Task, full: Task) -> Array:
        """From the task ``grouped`` to ``full``. A group at a bound puts its rows exactly on theirs."""
        coefficients = grouped.coefficients(own)
        shared = self.shared(coefficients)
        for end, ends in zip(grouped.box, full.box):
            shared = np.where(np.append(coefficients == end, False)[self.groups], ends, shared)
        return full.multipliers(shared)


@dataclass(frozen=True, eq=False)
class Duplicates:
    """Each repeated row once. Only kernels gain from it, so the weights are coefficients of the rows."""

    grouping: Grouping

    @cached_property
    def task(self) -> Task:
        grouping, leaders = self.grouping, self.grouping.full.subset(self.grouping.leaders)
        if len(grouping) == len(grouping.full):
            return leaders
        return replace(leaders, costs=grouping.summed(grouping.full.costs))

    def restore(self, solution: Solution, merged: Task, full: Task) -> Solution:
        """``merged`` and ``full`` are the two tasks at the C that was solved for."""
        assert solution.multipliers is not None
        grouping = self.grouping
        multipliers = grouping.multipliers(solution.multipliers, merged, full)
        return solution.but(weights=grouping.shared(solution.weights), multipliers=multipliers)
