"""The engine's driver. It prepares once, then solves for any C from any start, and the verifier judges each answer."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram, LinearGram
from cvxsvm.known_formulations import main_dual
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
from cvxsvm.task import Task, balanced
from cvxsvm.threads import serial_blas, slices
from cvxsvm.verifier import Certificate, certify_mended
from cvxsvm.verifier.certifying import certify_together


class Native:
    """``reused`` says that many solves will follow, so kernel columns are worth keeping between them."""

    def __init__(self, task: Task, *, reused: bool = False, sharing: Sharing | None = None) -> None:
        # Weights mean nothing to a hard margin, which is reached through soft ones that do best without them.
        self.task = replace(task, costs=np.ones(len(task))) if task.hard else task
        self.duplicates = _duplicates(self.task, sharing)
        own = self._own(self.task)
        self.engine: KernelEngine | LinearEngine
        if isinstance(own.gram, KernelGram):
            tiny = len(own.gram.own) <= thresholds.TINY
            self.engine = KernelEngine(own.gram, own.targets, reused=reused, tiny=tiny, sharing=sharing)
        else:
            assert isinstance(own.gram, LinearGram)
            self.engine = LinearEngine(own.gram, own.targets)

    def solve(self, C: float, options: Options) -> Run:
        """A single fit is a path of length one."""
        if C < np.inf:
            return next(self.path([C], options))
        started, options, task = time.perf_counter(), options.for_new_solve(), self._at(C)
        with serial_blas(), np.errstate(all="ignore"):
            return _run(task, self._hard(task, options), started, options)

    def path(self, Cs: Sequence[float], options: Options) -> Iterator[Run]:
        """A run for each finite C, in ascending order. Each starts from the last, and several are certified at once."""
        box, weights = None, None
        together = min(thresholds.CERTIFIED_TOGETHER, thresholds.SCORES_HELD // len(self.task))
        for batch in slices(len(Cs), max(together, 1)):
            started, counted = time.perf_counter(), options.for_new_solve()
            tasks = [self._at(C) for C in Cs[batch]]
            solutions: list[Solution] = []
            with serial_blas(), np.errstate(all="ignore"):
                for task in tasks:
                    if solutions and options.remaining == 0:  # w = 0 is the one point that is certified at no cost.
                        solutions.append(Solution(np.zeros(len(solutions[0].weights)), 0.0, np.zeros(len(task))))
                        continue
                    own = self._own(task)
                    box = self._start(own, box)
                    weights = self.engine.improve(box, weights, options.tol, counted, again=False)
                    solution = self._solution(task, own, box, weights)
                    solutions.append(_shortened(own, box, solution) if options.remaining == 0 else solution)
                certificates = certify_together(tasks, solutions, options.tol)
                runs = [self._finished(task, first, started, counted) for task, first in zip(tasks, certificates)]
            yield from runs

    def sketch(
        self, costs: Array, Cs: Sequence[float], options: Options, *, signs_only: bool
    ) -> Iterator[tuple[Array, float]]:
        """Weights and intercepts for a fold, without certificates. Rows whose ``costs`` are 0 are being tested."""
        box, weights = None, None
        for C in Cs:
            with serial_blas(), np.errstate(all="ignore"):
                box = self._start(self._own(replace(self.task, C=C, costs=costs)), box)
                weights = self.engine.sketch(box, weights, options, signs_only=signs_only)
            if options.expired:
                return
            yield weights if self.duplicates is None else self.duplicates.grouping.shared(weights), box.intercept()

    def _at(self, C: float) -> Task:
        return self.task if C == self.task.C else self.task.at(C)

    def _own(self, task: Task) -> Task:
        """``task``, which is ours at some C and weights, as the methods see it."""
        if self.duplicates is None:
            return task
        if task is self.task:
            return self.duplicates.task
        return replace(self.duplicates.task, C=task.C, costs=self.duplicates.grouping.summed(task.costs))

    def _start(self, own: Task, old: Box | None) -> Box:
        """From an answer for narrower bounds. Scaling β keeps bound rows bound, which pays if they dominate."""
        if old is None or not old.beta.any() or not np.isfinite(old.residuals).all():
            return Box.of(own)
        scores, (low, high) = own.targets - old.residuals, own.box
        bound = (old.beta != 0) & ((old.beta == old.low) | (old.beta == old.high))
        weighty = np.abs(old.beta[bound]).sum() >= thresholds.BOUND_SHARE_FOR_SCALING * old.total
        if 2 * np.count_nonzero(bound) < len(old.free) or not weighty:
            return Box.of(own, old.beta, scores)
        growth = (high - low).max() / (old.high - old.low).max()
        scaled = np.where(bound, np.where(old.beta > 0, high, low), np.clip(growth * old.beta, low, high))
        # Under the linear kernel w is a variable of its own, and stays where it was.
        return Box.of(own, scaled, growth * scores if isinstance(self.engine, KernelEngine) else scores)

    def _solution(self, task: Task, own: Task, box: Box, weights: Array) -> Solution:
        solution = Solution(weights, 0.0, own.multipliers(box.beta))
        if self.duplicates is not None:
            solution = self.duplicates.restore(solution, own)
        assert solution.multipliers is not None
        coefficients = balanced(task.coefficients(solution.multipliers), *task.box)
        # With w exactly Σβᵢφᵢ, one pass over the data serves both bounds.
        weights = coefficients if isinstance(self.engine, KernelEngine) else weights
        return Solution(weights, 0.0, task.multipliers(coefficients))

    def _resumed(self, task: Task, own: Task, certificate: Certificate) -> Box:
        """With the verifier's own residuals, which are exact."""
        coefficients = task.coefficients(certificate.multipliers)
        scores = certificate.margins * task.signs - certificate.intercept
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
            own, sound = self._own(task), last.gap < thresholds.GAP_WORTH_RESUMING
            box = self._resumed(task, own, last) if sound else Box.of(own)
            tighter = options.tol / thresholds.TIGHTENING**attempt
            weights = self.engine.improve(box, last.weights if sound else None, tighter, options, again=True)
            seen.append(certify_mended(task, self._solution(task, own, box, weights), options.tol, intercept="middle"))
        return seen

    def _finished(self, task: Task, first: Certificate, started: float, options: Options) -> Run:
        seen = self._attempts(task, first, options)
        best = _closest(seen)
        beyond_float64 = best.undecidable or any(map(_drowned, seen))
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


def _duplicates(task: Task, sharing: Sharing | None) -> Duplicates | None:
    gram = task.gram
    if not isinstance(gram, KernelGram):
        return None
    if sharing is not None and sharing.by_class:  # Each class's own block is shared, so its rows must stand together.
        return Duplicates(Grouping.by(task, gram.index + len(gram.own) * (task.signs > 0)))
    return Duplicates(Grouping.of_twins(task)) if gram.repeats else None


def _shortened(own: Task, box: Box, solution: Solution) -> Solution:
    """By the engine's own residuals, which saves a pass over the data when the time is up."""
    scores = own.targets - box.residuals
    return solution.but(weights=best_length(own, scores, math.sqrt(abs(box.beta @ scores)))[1] * solution.weights)


def _drowned(certificate: Certificate) -> bool:
    """Whether rounding is as large as the margins themselves, so that trying again cannot help."""
    return not certificate.margin_error < 1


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
        rows=len(task),
        rounds=max(options.rounds.count, 1),
    )
