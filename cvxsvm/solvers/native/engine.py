"""The engine's driver. It prepares once, then solves for any C from any start, and the verifier judges each answer."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, KernelGram, LinearGram
from cvxsvm.known_formulations import main_dual
from cvxsvm.losses import Loss
from cvxsvm.options import Options
from cvxsvm.rewrites.grouping import Duplicates, Grouping
from cvxsvm.solution import Solution
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.kernel_engine import KernelEngine
from cvxsvm.solvers.native.linear_engine import LinearEngine
from cvxsvm.solvers.native.salvage import best_length, salvaged
from cvxsvm.solvers.native.smo.sharing import Sharing
from cvxsvm.solvers.run import BEYOND_FLOAT64, NATIVE, OPTIMAL, OUT_OF_ROUNDS, OUT_OF_TIME, STALLED, Run
from cvxsvm.task import Task
from cvxsvm.threads import serial_blas, slices
from cvxsvm.verifier import Certificate, certify_mended
from cvxsvm.verifier.certifying import certify_together

_State = tuple[Box, Array]  # With its weights.


class Native:
    """``reused`` says that many solves will follow, so kernel columns are worth keeping between them."""

    def __init__(self, task: Task, *, reused: bool = False, sharing: Sharing | None = None) -> None:
        # Weights mean nothing to a hard margin, which is reached through soft ones that do best without them.
        self.task = task.weighted(np.ones(len(task))) if task.hard else task
        repeats = isinstance(task.gram, KernelGram) and task.gram.repeats
        self.duplicates = Duplicates(Grouping.of_twins(self.task)) if repeats else None
        own = self._own(self.task)
        self.engine: KernelEngine | LinearEngine
        if isinstance(own.gram, KernelGram):
            tiny = len(own.gram.own) <= thresholds.TINY
            self.engine = KernelEngine(own.gram, reused=reused, tiny=tiny, sharing=sharing)
        else:
            assert isinstance(own.gram, LinearGram)
            self.engine = LinearEngine(own.gram)

    def solve(self, options: Options, start: Solution | None = None) -> Run:
        """A single fit is a path of length one. ``start`` is an answer that may need only the verifier's mending."""
        if start is not None:
            started = time.perf_counter()
            with serial_blas(), np.errstate(all="ignore"):
                first = certify_mended(self.task, start, options.tol, intercept="middle")
                if first.holds or first.gap < thresholds.CLOSE_GAP:
                    run = self._finished(self.task, first, started, options.for_new_solve())
                    if run.holds:
                        return run
        if not self.task.hard:
            return self._solved([self.task], None, options)[0][0]
        started, options = time.perf_counter(), options.for_new_solve()
        with serial_blas(), np.errstate(all="ignore"):
            return _run(self.task, self._hard(self.task, options), started, options)

    def path(self, values: Sequence[float], options: Options) -> Iterator[Run]:
        """A run for each finite C, or each ν. Each starts from the last, so give them ``easiest_first``."""
        together, last = min(thresholds.CERTIFIED_TOGETHER, thresholds.SCORES_HELD // len(self.task)), None
        for batch in slices(len(values), max(together, 1)):
            runs, last = self._solved([self.task.at(value) for value in values[batch]], last, options)
            yield from runs

    def sketch(
        self, costs: Array, values: Sequence[float], options: Options, *, signs_only: bool
    ) -> Iterator[Solution]:
        """A fold's path, without certificates or multipliers. Rows whose ``costs`` are 0 are being tested."""
        box, weights, fold = None, None, self.task.weighted(costs)
        for value in values:
            if box is None or not _vanished(fold, box):
                with serial_blas(), np.errstate(all="ignore"):
                    box = self._start(self._own(fold.at(value)), box)
                    weights = self.engine.sketch(box, weights, options, signs_only=signs_only)
            assert weights is not None
            if options.expired:
                return
            intercept, split = (0.0, 0.0) if _vanished(fold, box) else box.intercept_and_split()
            shared = weights if self.duplicates is None else self.duplicates.grouping.shared(weights)
            yield Solution(shared, intercept, None, split=split)

    def _solved(self, tasks: list[Task], last: _State | None, options: Options) -> tuple[list[Run], _State | None]:
        """Their answers are certified in one pass over the data. Also returns where the last one ended."""
        started, counted = time.perf_counter(), options.for_new_solve()
        solutions: list[Solution] = []
        with serial_blas(), np.errstate(all="ignore"):
            for task in tasks:
                if solutions and options.remaining == 0:  # w = 0 is the one point that is certified at no cost.
                    solutions.append(Solution(np.zeros(len(solutions[0].weights)), 0.0, np.zeros(len(task))))
                    continue
                own, (box, weights) = self._own(task), last or (None, None)
                if box is not None and _vanished(own, box):  # Then a smaller ν has the same β, scaled down.
                    shrunk = box.coefficients * np.abs(own.sums.totals).sum() / (box.unit * box.total)
                    box = Box.of(own, shrunk, box.scores)
                    weights = own.gram.combine(shrunk)
                elif (box := self._start(own, box)).adapts and not box.beta.any() and box.violation() <= 0:
                    weights = own.gram.combine(box.beta)  # A constant f has no loss.
                else:
                    weights = self.engine.improve(box, weights, options.tol, counted, again=False)
                solution, last = self._solution(task, own, box, weights), (box, weights)
                solutions.append(_shortened(own, box, solution) if options.remaining == 0 else solution)
            certificates = certify_together(tasks, solutions, options.tol)
            return [self._finished(task, first, started, counted) for task, first in zip(tasks, certificates)], last

    def _own(self, task: Task) -> Task:
        """``task``, which is ours at some C and weights, as the methods see it."""
        if self.duplicates is None:
            return task
        if task is self.task:
            return self.duplicates.task
        return replace(self.duplicates.task.posed_as(task), costs=self.duplicates.grouping.summed(task.costs))

    def _start(self, own: Task, old: Box | None) -> Box:
        """From an answer for narrower bounds. Scaling β keeps bound rows bound, which pays if they dominate."""
        if old is None or not old.beta.any() or not np.isfinite(old.residuals).all():
            return Box.of(own)
        beta, scores, (low, high) = old.coefficients, old.scores, own.box
        bound = (old.beta != 0) & ((old.beta == old.low) | (old.beta == old.high))
        weighty = np.abs(old.beta[bound]).sum() >= thresholds.BOUND_SHARE_FOR_SCALING * old.total
        if own.curvatures is not None:
            return Box.of(own, beta, scores)
        if not own.loss.has_totals and (2 * np.count_nonzero(bound) < len(old.free) or not weighty):
            return Box.of(own, beta, scores)
        growth = (high - low).max() / (old.high - old.low).max() / old.unit
        scaled = np.where(bound, np.where(beta > 0, high, low), np.clip(growth * beta, low, high))
        # Under the linear kernel w is a variable of its own, and stays where it was.
        box = Box.of(own, scaled, growth * scores if isinstance(self.engine, KernelEngine) else scores)
        if not own.loss.takes_C:
            box.fill()
        return box

    def _solution(self, task: Task, own: Task, box: Box, weights: Array) -> Solution:
        solution = Solution(weights, 0.0, own.multipliers(box.coefficients))
        if self.duplicates is not None:
            solution = self.duplicates.restore(solution, own, task)
        assert solution.multipliers is not None
        coefficients = task.balanced(task.coefficients(solution.multipliers))
        # With w exactly Σβᵢφᵢ, one pass over the data serves both bounds.
        weights = coefficients if isinstance(self.engine, KernelEngine) else weights
        return Solution(weights, 0.0, task.multipliers(coefficients))

    def _resumed(self, task: Task, own: Task, certificate: Certificate) -> Box:
        """With the verifier's own residuals, which are exact."""
        coefficients, scores = task.coefficients(certificate.multipliers), certificate.scores(task)
        if self.duplicates is None:
            return Box.of(own, coefficients, scores)
        grouping, (low, high) = self.duplicates.grouping, own.box
        # A sum of bounds is rounded otherwise than the group's own bound.
        summed = np.clip(grouping.summed(coefficients), low, high)
        for end, ends in zip(own.box, task.box):
            summed = np.where(grouping.summed(coefficients != ends) == 0, end, summed)
        return Box.of(own, summed, scores[grouping.leaders])

    def _attempts(self, task: Task, first: Certificate, options: Options) -> list[Certificate]:
        """Go on until the verifier is satisfied. Returns each certificate on the way."""
        seen = [first]
        for attempt in range(1, thresholds.ATTEMPTS):
            last = seen[-1]
            hopeless = last.undecidable or (_drowned(last) and not last.gap < thresholds.CLOSE_GAP)
            if last.holds or options.expired or (attempt > 1 and hopeless):
                break
            # Near an optimum of 0 the gap stays large, however good the answer is.
            sound = last.gap < (math.inf if task.loss.has_totals else thresholds.GAP_WORTH_RESUMING)
            own = self._own(task)
            box = self._resumed(task, own, last) if sound else Box.of(own)
            tighter = options.tol / thresholds.TIGHTENING**attempt
            weights = self.engine.improve(box, last.weights if sound else None, tighter, options, again=True)
            seen.append(certify_mended(task, self._solution(task, own, box, weights), options.tol, intercept="middle"))
        return seen

    def _finished(self, task: Task, first: Certificate, started: float, options: Options) -> Run:
        seen = self._attempts(task, first, options)
        best = _closest(seen)
        beyond_float64 = best.undecidable or not all(each.predicts_clearly for each in seen) or _too_steep(task)
        if not best.holds and not best.gap < thresholds.CLOSE_GAP:
            best = salvaged(task, seen)
        return _run(task, best, started, options, beyond_float64=beyond_float64)

    def _hard(self, task: Task, options: Options) -> Certificate:
        """Raise C until no multiplier reaches it: the soft margin is then the hard one."""
        size, box, weights = float(np.mean(task.gram.diagonal)), None, None
        if isinstance(self.engine, KernelEngine):
            self.engine.reused = True
        for step in range(1, thresholds.HARD_STEPS + 1):
            soft = replace(task, C=thresholds.HARD_GROWTH**step / (size or 1.0))
            own = self._own(soft)
            box = self._start(own, box)
            weights = self.engine.improve(box, weights, options.tol, options, again=False)
            if options.expired or not (np.abs(box.beta) >= box.high - box.low).any():
                break
            if isinstance(self.engine, KernelEngine) and box.total * size > thresholds.HARD_LARGEST_SUM:
                break
        assert box is not None and weights is not None
        first = certify_mended(soft, self._solution(soft, own, box, weights), options.tol, intercept="middle")
        best = _closest(self._attempts(soft, first, options))
        return certify_mended(task, best.solution, options.tol, intercept="middle")


def _shortened(own: Task, box: Box, solution: Solution) -> Solution:
    """By the engine's own residuals, which saves a pass over the data when the time is up."""
    scores = box.scores
    return solution.but(
        weights=best_length(own, scores, math.sqrt(abs(box.coefficients @ scores)))[1] * solution.weights
    )


def easiest_first(loss: Loss, values: Sequence[float]) -> list[int]:
    """The places of the values, from the least C or the largest ν, where the margin is widest."""
    return sorted(range(len(values)), key=values.__getitem__, reverse=not loss.takes_C)


def _vanished(task: Task, box: Box) -> bool:
    """Whether Σβᵢφᵢ has cancelled, as it does when ν is too small."""
    if task.loss.takes_C or task.loss.is_sphere:
        return False
    return box.size <= thresholds.CANCELLED * box.total**2 * float(np.mean(task.gram.diagonal))


def _drowned(certificate: Certificate) -> bool:
    """Whether rounding is as large as the margins themselves, so that trying again cannot help."""
    return not certificate.margin_error < certificate.unit


def _too_steep(task: Task) -> bool:
    """Whether one β at its bound would already drown the margins, which can keep every method from starting."""
    return task.loss.has_margins and bool(ROUNDING * (task.bounds * task.gram.diagonal).max() > 1)


def _closest(seen: Sequence[Certificate]) -> Certificate:
    return min(seen, key=lambda each: (not each.holds, each.gap))


def _run(task: Task, best: Certificate, started: float, options: Options, *, beyond_float64: bool = False) -> Run:
    if best.holds:
        status = OPTIMAL
    elif options.expired:
        status = OUT_OF_TIME if options.remaining == 0 else OUT_OF_ROUNDS
    else:
        status = BEYOND_FLOAT64 if beyond_float64 else STALLED
    return Run(
        formulation=main_dual(hard=task.hard).name,
        solver=NATIVE,
        status=status,
        value=best.upper,
        certificate=best,
        seconds=time.perf_counter() - started,
        rows=task.row_count,
        rounds=int(max(min(options.rounds.count, options.most_rounds), 1)),  # The one past the limit does nothing.
    )
