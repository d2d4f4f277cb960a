"""A task as the CVXPY solvers see it, whole or reduced."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm.data.gram import LinearGram
from cvxsvm.formulations import Design
from cvxsvm.options import Options
from cvxsvm.rewrites.conditioning import Conditioning
from cvxsvm.rewrites.reduction import Reduction
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended

WHOLE_ROWS = 300  # Up to here a solver sees every row, as a textbook has it, and still takes only a moment.
FEW_ROWS = 100  # Up to here even a dense or an infeasible problem is quick.


class Stage:
    """Formulations and solvers share its factor and its scalings."""

    def __init__(self, full: Task, guess: Certificate, reduction: Reduction | None) -> None:
        self.full, self.guess, self.reduction = full, guess, reduction
        self._designs: dict[str, Design] = {}

    @classmethod
    def choose(cls, task: Task, guess: Certificate, options: Options) -> Stage:
        reduced = _reducible(task, options) and task.row_count > WHOLE_ROWS
        return cls(task, guess, Reduction.around(task, guess) if reduced else None)

    def __len__(self) -> int:
        return self.full.row_count if self.reduction is None else self.reduction.row_count

    @property
    def task(self) -> Task:
        return self.full if self.reduction is None else self.reduction.task

    @cached_property
    def multipliers(self) -> Any:
        return (
            self.guess.multipliers if self.reduction is None else self.reduction.grouping.summed(self.guess.multipliers)
        )

    def design(self, form: str) -> Design:
        if form not in self._designs:
            if form == "as written":
                self._designs[form] = Design.of(self.task)
            else:  # A kernel's factor is triangular, which is worth more to a solver than whitening.
                rotate = form == "whitened" and (isinstance(self.task.gram, LinearGram) or len(self) <= FEW_ROWS)
                guess, total = self.guess, float(np.abs(self.guess.multipliers).sum())
                unit = guess.scale / total if total and not guess.at_zero else guess.unit  # A residual that matters.
                self._designs[form] = Conditioning(
                    self.design("as written"), self.multipliers, unit, rotate=rotate
                ).design
        return self._designs[form]

    def on_all_rows(self, solution: Solution, own: Certificate, *, borrowed: bool) -> Certificate:
        """``own`` certifies ``solution`` on this stage. ``borrowed`` says that its λ is the guess's."""
        if self.reduction is None:
            return own
        restored = self.reduction.restore(solution)
        restored = restored.but(multipliers=self.guess.multipliers) if borrowed else restored
        # The full problem's interval of optimal b can be narrower, but a b that was wrong here stays wrong.
        return certify_mended(self.full, restored, own.tol, intercept="nearest" if own.holds else "given", reduced=own)

    def widened(self, certificate: Certificate, own: Certificate) -> Stage | None:
        wider = None if self.reduction is None else self.reduction.widened(certificate, own)
        return None if wider is None else Stage(self.full, self.guess, wider)

    def reduced(self, options: Options) -> Stage | None:
        """A last resort for a small problem that defeats a solver whole."""
        if self.reduction is not None or not _reducible(self.full, options):
            return None
        smaller = Reduction.around(self.full, self.guess)
        return Stage(self.full, self.guess, smaller) if len(smaller) < len(self.full) else None


def _reducible(task: Task, options: Options) -> bool:
    """Under a kernel, the user's constraints are written in terms of all the rows."""
    return options.reduce and (task.constraints is None or isinstance(task.gram, LinearGram))
