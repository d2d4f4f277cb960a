"""Each row's f under the fit that leaves out its fold, for probabilities and leave-one-out. Nothing is certified."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram, LinearGram
from cvxsvm.losses import Kind
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.engine import Native
from cvxsvm.solvers.native.smo.block import fits
from cvxsvm.solvers.native.smo.cache import Rows
from cvxsvm.solvers.native.whole.stacked import dual_of, on_the_models_scale, typical_size
from cvxsvm.task import Task
from cvxsvm.threads import slices
from cvxsvm.verifier.intercept import intercept_and_split

_MATRIX_BYTES = 8


class HeldOut:
    """The folds of one task share its kernel matrix, and each starts from the optimum on all rows.

    ``folds`` gives each of the task's rows a number from 0. With ``whole``, the matrix is used however large it is.
    """

    def __init__(self, task: Task, folds: Array, options: Options, *, whole: bool = False) -> None:
        self.task, self.options = task, replace(options, progress=None)
        self.folds, self.tell = np.unique(folds, return_inverse=True)[1], options.tell
        self.count = int(self.folds.max()) + 1
        most = thresholds.WHOLE_FOLDS_LINEAR if isinstance(task.gram, LinearGram) else thresholds.WHOLE_FOLDS
        self.whole = whole or (len(task) <= most and fits(len(task), _MATRIX_BYTES, options))

    @cached_property
    def _engine(self) -> Native:
        return Native(self.task, reused=True)

    @cached_property
    def _matrix(self) -> Array:
        rows = np.arange(len(self.task))
        return self.task.gram.block(rows, rows)

    def decisions(self, task: Task, optimum: Solution) -> Array | None:
        """For ``task``, which is ours at some C or ν, and its ``optimum``. None if the time ran out.

        f is on the model's scale. It is NaN in a fold that leaves a ν without a model.
        """
        scores, intercepts = np.zeros(len(task)), np.zeros((self.count, len(task.sums)))
        sides = [np.bincount(self.folds, task.costs * (task.signs == sign), self.count) for sign in (-1, 1)]
        negative, positive = (side.sum() - side for side in sides)
        one_class = (negative * positive == 0) & (task.loss.kind is Kind.CLASSES)
        left = np.flatnonzero(~one_class)
        if self.whole and task.C < np.inf:
            left = self._on_the_matrix(
                task, optimum, left, (negative + positive) / task.costs.sum(), scores, intercepts
            )
        for fold in left.tolist():
            self.tell(f"fold {fold + 1:,} of {self.count:,}")
            if (solution := self._by_the_engine(task, fold)) is None:
                return None
            rows = np.flatnonzero(self.folds == fold)
            scores[rows] = _scores(task, solution.weights, rows)
            intercepts[fold] = task.intercepts(solution.intercept, solution.split)
        assert optimum.multipliers is not None
        b, splits = intercept_and_split(list(intercepts[self.folds].T))
        decisions = on_the_models_scale(task, scores + b, splits, optimum.multipliers)
        # Trained on one class, a model has w = 0 and puts that class on its margin.
        return np.where(one_class[self.folds], np.sign(positive - negative)[self.folds], decisions)

    def _by_the_engine(self, task: Task, fold: int) -> Solution | None:
        costs = np.where(self.folds == fold, 0.0, task.costs)
        if task.hard:
            kept = np.flatnonzero(costs)
            found, weights = Native(task.subset(kept)).solve(self.options).certificate, np.zeros(len(task))
            assert found is not None
            if isinstance(task.gram, KernelGram):
                weights[kept] = found.weights
                return None if self.options.expired else found.solution.but(weights=weights)
            return None if self.options.expired else found.solution
        sides = (costs[task.signs == sign].sum(keepdims=True) for sign in (-1, 1))
        value = task.C if task.loss.takes_C else min(task.loss.options["nu"], task.loss.largest_nu(*sides))
        return next(self._engine.sketch(costs, [value], self.options, signs_only=False), None)

    def _on_the_matrix(
        self, task: Task, optimum: Solution, folds: Array, kept: Array, scores: Array, intercepts: Array
    ) -> Array:
        """Fills in ``scores`` and ``intercepts``, and returns the folds that it did not finish.

        ``kept`` is the share of the rows' weight that each fold leaves.
        """
        from cvxsvm.solvers.native.whole.loops import leave_out

        assert optimum.multipliers is not None
        beta, (low, high) = np.clip(task.coefficients(optimum.multipliers), *task.box), task.box
        rows, dual = tuple(Rows.of(self._matrix)), dual_of(task)
        curvatures = dual[2]
        slopes, unit = task.targets - self._matrix @ beta - curvatures * beta, typical_size(task, self._matrix)
        residuals = np.zeros(len(task))

        def solved(members: Array, starts: Array, totals: Array) -> tuple[Array, Array]:
            found = np.zeros(totals.shape)
            own = members, starts, totals
            gap = thresholds.FOLD_GAP_FOR_SIGNS
            return leave_out(rows, dual, (beta, slopes), own, gap, unit, residuals, found), found

        _, everyones = solved(np.zeros(0, int), np.zeros(2, int), task.sums.totals[None])
        residuals[:], intercepts[:] = slopes, everyones
        # Without a support vector in it, a fold changes nothing, unless it changes the sums or the room that b has.
        if not task.loss.has_totals and (not task.intercept or ((beta > low) & (beta < high)).any()):
            folds = folds[np.bincount(self.folds, beta != 0, self.count)[folds] > 0]
        order, sizes = np.argsort(self.folds, kind="stable"), np.bincount(self.folds)
        unfinished = np.ones(len(folds), dtype=bool)
        for piece in slices(len(folds), int(thresholds.FOLD_ENTRIES * 100 / len(task) ** 2)):
            if self.options.expired:
                break
            self.tell(f"fold {piece.start + 1:,} of the {len(folds):,} that hold a support vector")
            some = folds[piece]
            members, starts = order[np.isin(self.folds[order], some)], np.append(0, np.cumsum(sizes[some]))
            finished, intercepts[some] = solved(members, starts, np.outer(kept[some], task.sums.totals))
            unfinished[piece] = ~finished
        scores[:] = task.targets - residuals
        return folds[unfinished]


def _scores(task: Task, weights: Array, rows: Array) -> Array:
    if isinstance(task.gram, KernelGram):
        return task.gram.scores(weights, rows)
    return task.gram.subset(rows).scores(weights)
