"""A task as the CVXPY solvers see it, whole or reduced."""

from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.formulations import Design
from cvxsvm.rewrites.conditioning import Conditioning
from cvxsvm.rewrites.reduction import Reduction
from cvxsvm.solution import Solution
from cvxsvm.solvers.cvxpy.rungs import AS_GIVEN, AS_WRITTEN, RESCALED, WHITENED
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended

FEW_ROWS = 100  # Up to here even a dense or an infeasible problem is quick.


class Stage:
    """Formulations and solvers share its factor and its scalings.

    Without a ``guess`` it is the whole task. ``uncentred`` is that task on the user's own rows, if those differ.
    """

    def __init__(
        self,
        full: Task,
        guess: Certificate | None = None,
        reduction: Reduction | None = None,
        uncentred: Task | None = None,
    ) -> None:
        self.full, self.guess, self.reduction, self.uncentred = full, guess, reduction, uncentred
        self._designs: dict[str, Design] = {}

    def __len__(self) -> int:
        return self.full.row_count if self.reduction is None else self.reduction.row_count

    @property
    def task(self) -> Task:
        return self.full if self.reduction is None else self.reduction.task

    def multipliers(self, certificate: Certificate) -> Array:
        """Those of the full task's ``certificate``, on this stage's rows."""
        own = certificate.multipliers
        return own if self.reduction is None else self.reduction.grouping.summed(own)

    def design(self, form: str, sizes: Certificate | None = None) -> Design:
        """Without a guess, the scalings follow ``sizes``, which is a solver's own earlier answer."""
        if form in (RESCALED, WHITENED) and self.guess is None:
            return self._conditioned(form, sizes)
        if form not in self._designs:
            if form == AS_WRITTEN:
                self._designs[form] = Design.of(self.task)
            else:
                self._designs[form] = self._as_given() if form == AS_GIVEN else self._conditioned(form, self.guess)
        return self._designs[form]

    def _as_given(self) -> Design:
        if self.uncentred is None:
            return self.design(AS_WRITTEN)
        design = Design.of(self.uncentred)
        return replace(design, way_back=(*design.way_back, self.full.centred))

    def _conditioned(self, form: str, sizes: Certificate | None) -> Design:
        # A kernel's factor is triangular, which is worth more to a solver than whitening.
        rotate = form == WHITENED and (isinstance(self.task.gram, LinearGram) or len(self) <= FEW_ROWS)
        if sizes is None:
            return Conditioning(self.design(AS_WRITTEN), np.zeros(len(self.task)), 1.0, rotate=rotate).design
        total = float(np.abs(sizes.multipliers).sum())
        unit = sizes.scale / total if total and not sizes.at_zero else sizes.unit  # A residual that matters.
        return Conditioning(self.design(AS_WRITTEN), self.multipliers(sizes), unit, rotate=rotate).design

    def on_all_rows(self, solution: Solution, own: Certificate, lender: Certificate | None) -> Certificate:
        """``own`` certifies ``solution`` on this stage. ``lender`` is the certificate whose λ it borrows, if any."""
        if self.reduction is None:
            return own
        restored = self.reduction.restore(solution)
        restored = restored if lender is None else restored.but(multipliers=lender.multipliers)
        # The full problem's interval of optimal b can be narrower, but a b that was wrong here stays wrong.
        return certify_mended(self.full, restored, own.tol, intercept="nearest" if own.holds else "given", reduced=own)

    def widened(self, certificate: Certificate, own: Certificate) -> Stage | None:
        wider = None if self.reduction is None else self.reduction.widened(certificate, own)
        return None if wider is None else Stage(self.full, self.guess, wider)
