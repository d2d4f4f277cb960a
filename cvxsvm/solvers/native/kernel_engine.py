"""The engine for kernels: a rough solve in float32, then a float64 finish on the rows near the margin."""

import math
from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.smo.block import by_factor, fits, refine, settle
from cvxsvm.solvers.native.smo.cache import LARGEST_WHOLE, KernelColumns, columns_for
from cvxsvm.solvers.native.smo.decomposition import descend, largest_block
from cvxsvm.solvers.native.smo.rough_kernels import with_compiled_steps
from cvxsvm.solvers.native.smo.sharing import Sharing

_BLOCK_BYTES = 10  # For each entry of a block in float64, with room for the work on it.


class KernelEngine:
    """The weights that it returns are in the task's units."""

    def __init__(self, gram: KernelGram, *, reused: bool, tiny: bool, sharing: Sharing | None = None) -> None:
        gram = gram if tiny else with_compiled_steps(gram)
        self.gram, self.reused, self.tiny, self.sharing = gram, reused, tiny, sharing
        self.columns: KernelColumns | None = None
        self.noise = gram.noise[gram.index]
        self.mean_noise = float(self.noise.sum()) / len(gram)
        self.exact_at = np.inf  # The largest bound when the residuals were last computed afresh.
        self.single = tiny or gram.fits_float32  # Whether float32 is worth trying.

    def improve(self, box: Box, weights: Array | None, tol: float, options: Options, *, again: bool) -> Array:
        """``again`` says that ``box`` comes from a certificate at the same C, so its residuals are exact."""
        if self.tiny:
            rows = np.flatnonzero(box.low < box.high)
            part, K = box[rows], self.gram.block(rows, rows)
            part.refresh(K @ part.beta)
            by_factor(K, part, thresholds.TINY_AIM * tol, options, own_unit=True)
            factor, box.stale = part.unit / box.unit, False
            box.beta[rows], box.residuals[rows] = factor * part.beta, factor * part.residuals
        elif again and box.violation() < thresholds.NEARLY_DONE:
            self._finish(box, box.violation(), tol, options)
        else:
            self.single &= not again or self._noise(box) < thresholds.MOST_NOISE_AGAIN
            self._finish(box, self._approach(box, thresholds.ROUGH, options), tol, options)
        return box.coefficients

    def sketch(self, box: Box, weights: Array | None, options: Options, *, signs_only: bool) -> Array:
        """A fold's fit. The rows without bounds are being tested, and it may be enough to settle their signs."""
        if self.tiny:
            return self.improve(box, weights, thresholds.NEAR_MISS * thresholds.FOLD_GAP, options, again=False)
        if not signs_only:
            for _ in range(thresholds.FOLD_ATTEMPTS):
                reach = self._approach(box, thresholds.ROUGH / thresholds.FOLD_TIGHTENING, options)
                self._finish(box, reach, thresholds.FOLD_GAP, options)
                if box.violation() < thresholds.NEAR_MISS * self._noise(box) + thresholds.FOLD_VIOLATION:
                    break
            return box.coefficients
        tested, target = np.flatnonzero(box.low == box.high), thresholds.ROUGH
        while True:
            reach = self._approach(box, target, options)
            nearest = np.abs(box.scores[tested] + box.intercept_and_split()[0]).min(initial=np.inf) / box.unit
            if nearest > thresholds.SIGNS_SETTLED * reach or options.expired:
                break
            if reach > target or target < thresholds.FINEST_FLOAT32:
                self._finish(box, reach, thresholds.FOLD_GAP_FOR_SIGNS, options)
                break
            settling = nearest / (thresholds.SIGNS_SETTLED + 1)
            target = max(min(settling, target / thresholds.FOLD_TIGHTENING), thresholds.FOLD_VIOLATION)
        return box.coefficients

    def _approach(self, box: Box, target: float, options: Options) -> float:
        """Get near the optimum cheaply. Returns how far the residuals may still be from their final values."""
        self.single &= box.fits_float32
        for _ in range(thresholds.RESCALINGS):
            if self.single and self._in_float32(box, target, options):
                reach, reached = max(target, self._noise(box)), True
            else:
                box.refresh(self.gram.scores(box.beta))
                self.columns, reach = None, target
                reached = descend(columns_for(self.gram, np.float64, options.memory // 2), box, target, options)
            factor = box.rescale()  # Only now is the objective known, and so what a small violation is.
            if factor <= thresholds.SETTLED_RESCALING or not reached or options.expired:
                break
        self.columns = self.columns if self.reused else None
        return factor * reach

    def _in_float32(self, box: Box, target: float, options: Options) -> bool:
        """Returns False where the data defeat that precision."""
        if self._noise(box) >= thresholds.MOST_NOISE:
            return False
        columns = self.columns = self.columns or self._rough_columns(options)
        start, largest = box.beta.copy(), box.unit * box.high.max()
        support = np.flatnonzero(start)
        if not len(support):
            self.exact_at = largest
        elif box.stale or largest > thresholds.STALE_GROWTH * self.exact_at:  # Scaling a start scales its rounding.
            self.exact_at = largest
            box.refresh(columns.product(support, start[support]))
        # The noise grows with β, so from a cold start under a large C it is judged again on the way.
        risky = not len(support) and (box.high - box.low).max() * self.mean_noise**2 >= thresholds.RISKY_BOUND
        for goal in (thresholds.CHECKPOINT, target) if risky else (target,):
            reached = descend(columns, box, max(goal, self._noise(box)), options)
            if not np.isfinite(box.beta).all():
                box.beta = start
                return False
            if not (reached and self._noise(box) < thresholds.MOST_NOISE):
                return options.expired
        return True

    def _rough_columns(self, options: Options) -> KernelColumns:
        if self.sharing is not None:
            return self.sharing.columns(self.gram, options.memory // 2)
        return columns_for(self.gram, np.float32, int(thresholds.CACHE_SHARE * options.memory), reused=self.reused)

    def _noise(self, box: Box) -> float:
        """About what float32 has cost the residuals."""
        return thresholds.FLOAT32_ERROR * self.mean_noise * math.sqrt((spread := self.noise * box.beta) @ spread)

    def _finish(self, box: Box, reach: float, tol: float, options: Options) -> None:
        near = np.flatnonzero(box.urges(box.intercepts()) > -thresholds.NEAR_REACHES * reach - thresholds.NEAR_LEAST)
        if len(near) <= min(len(box.sums), 1) or options.expired:
            return
        part, gram = box[near], self.gram.subset(near)
        outside = box.beta.copy()
        outside[near] = 0
        part.refresh(self.gram.scores(outside, near))
        target = part.violation_for(thresholds.AIM * tol)
        cached = 0 if self.columns is None else self.columns.cached_bytes
        options = replace(options, memory=options.memory - cached)
        if len(near) <= LARGEST_WHOLE and fits(len(near), _BLOCK_BYTES, options):
            rows = np.arange(len(near))
            K = gram.block(rows, rows)
            part.residuals -= K @ part.beta
            settle(K, part, target, options)
            del K
        else:
            part.residuals -= gram.scores(part.beta)
            self._refine(gram, part, target, options)
        if part.violation() > thresholds.NEAR_MISS * target and len(near) > largest_block(options):
            descend(columns_for(gram, np.float64, options.memory // 2, reused=True), part, target, options)
        if self.reused:  # The next solve starts from here, so the other rows must follow.
            change = part.beta - box.beta[near]
            moved = np.flatnonzero(change)
            box.residuals -= (self.columns or KernelColumns(self.gram, np.float64)).product(near[moved], change[moved])
        box.beta[near], box.residuals[near] = part.beta, part.residuals

    def _refine(self, gram: KernelGram, box: Box, target: float, options: Options) -> None:
        """Float32 corrections against float64 residuals, for a matrix that is too large to hold."""
        if not self.single:
            return
        columns = columns_for(gram, np.float32, int(thresholds.CACHE_SHARE * options.memory), reused=True)

        def correct(goal: float) -> bool:
            descend(columns, box, goal, options)
            return not options.expired

        refine(box, target, correct, gram.scores, thresholds.LARGE_REFINEMENT)
