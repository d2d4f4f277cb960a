"""The native engine. It prepares once, then solves for any C from any start, and the verifier judges each answer."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram, LinearGram
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.kernel_engine import TINY, KernelEngine
from cvxsvm.solvers.native.linear_engine import LinearEngine
from cvxsvm.solvers.native.salvage import best_length, salvaged
from cvxsvm.solvers.native.smo.sharing import Sharing
from cvxsvm.solvers.run import BEYOND_FLOAT64, NATIVE, OPTIMAL, OUT_OF_ROUNDS, OUT_OF_TIME, Run
from cvxsvm.task import Task
from cvxsvm.threads import serial_blas, slices
from cvxsvm.verifier import Certificate, certify_mended
from cvxsvm.verifier.bounds import feasible_multipliers
from cvxsvm.verifier.certifying import certify_together

_ATTEMPTS = 5
_CLOSE = 1e-3  # Within this gap of the optimum, nothing is gained by shortening w.


def _drowned(certificate: Certificate) -> bool:
    """Whether rounding is as large as the margins themselves, so that trying again cannot help."""
    return not certificate.margin_error < 1


def _closest(seen: Sequence[Certificate]) -> Certificate:
    return min(seen, key=lambda each: (not each.holds, each.gap))


class Native:
    """``reused`` says that many solves will follow, so kernel columns are worth keeping between them."""

    def __init__(self, task: Task, *, reused: bool = False, sharing: Sharing | None = None) -> None:
        self.task, gram = task, task.gram
        # The engine sees each repeated row once, with the sum of the bounds.
        self.leaders: Array | slice = slice(None)
        self.groups: Array | None = None
        self.engine: KernelEngine | LinearEngine
        if isinstance(gram, KernelGram):
            by_class = sharing is not None and sharing.by_class
            if gram.repeats or by_class:
                keys = gram.index + len(gram.own) * (task.signs > 0) if by_class else task.twins()
                _, self.leaders, self.groups = np.unique(keys, return_index=True, return_inverse=True)
                gram = gram.subset(self.leaders)
            self.engine = KernelEngine(
                gram, task.signs[self.leaders], reused=reused, tiny=len(gram.own) <= TINY, sharing=sharing
            )
        else:
            assert isinstance(gram, LinearGram)
            self.engine = LinearEngine(gram, task.signs)

    def solve(self, C: float, options: Options) -> Run:
        """A single fit is a path of length one."""
        if C < np.inf:
            return next(self.path([C], options))
        started, options = time.perf_counter(), options.for_new_solve()
        with serial_blas(), np.errstate(all="ignore"):
            return self._run("hard-dual", self._hard(self.task.at(C), options), started, options)

    def path(self, Cs: Sequence[float], options: Options) -> Iterator[Run]:
        """A run for each finite C, in ascending order. Each starts from the last, and several are certified at once."""
        box, weights = None, None
        for batch in slices(len(Cs), max(1, min(32, 2**23 // len(self.task)))):
            started, own = time.perf_counter(), options.for_new_solve()
            tasks = [self.task.at(C) for C in Cs[batch]]
            solutions: list[Solution] = []
            with serial_blas(), np.errstate(all="ignore"):
                for task in tasks:
                    if solutions and options.remaining == 0:  # w = 0 is the one point that is certified at no cost.
                        solutions.append(Solution(np.zeros(len(solutions[0].weights)), 0.0, np.zeros(len(task))))
                        continue
                    box = self._rebounded(box, self._merged(task.bounds))
                    weights = self.engine.improve(box, weights, options.tol, own, again=False)
                    solution = self._solution(task, box, weights)
                    solutions.append(self._shortened(task, box, solution) if own.remaining == 0 else solution)
                certificates = certify_together(tasks, solutions, options.tol)
                runs = [self._finished(*pair, started, own) for pair in zip(tasks, certificates)]
            yield from runs

    def sketch(
        self, costs: Array, Cs: Sequence[float], options: Options, *, signs_only: bool
    ) -> Iterator[tuple[Array, float]]:
        """Weights and intercepts for a fold, without certificates. Rows whose ``costs`` are 0 are being tested."""
        box, weights = None, None
        for C in Cs:
            with serial_blas(), np.errstate(all="ignore"):
                box = self._rebounded(box, self._merged(C * costs))
                weights = self.engine.sketch(box, weights, options, signs_only=signs_only)
            if options.expired:
                return
            placed = weights
            if self.groups is not None:
                placed = np.zeros(len(costs))
                placed[self.leaders] = weights
            yield placed, box.intercept()

    def _run(
        self, formulation: str, best: Certificate, started: float, options: Options, *, drowned: bool = False
    ) -> Run:
        status = OPTIMAL if best.holds else BEYOND_FLOAT64 if drowned else "stalled"
        if not best.holds and options.expired:
            status = OUT_OF_TIME if options.remaining == 0 else OUT_OF_ROUNDS
        return Run(
            formulation=formulation,
            solver=NATIVE,
            status=status,
            value=best.upper,
            certificate=best,
            seconds=time.perf_counter() - started,
            rows=len(self.task),
            rounds=max(options.rounds.count, 1),
        )

    def _merged(self, values: Array) -> Array:
        return values if self.groups is None else np.bincount(self.groups, values)

    def _rebounded(self, old: Box | None, bounds: Array) -> Box:
        """A start for wider bounds. Scaling λ with them keeps bound rows bound, which pays if those rows dominate."""
        signs = self.engine.signs
        if old is None or not old.beta.any() or not np.isfinite(old.residuals).all():
            return Box.of(signs, bounds)
        multipliers, widths, scores = np.abs(old.beta), old.high - old.low, signs - old.residuals
        growth, bound = bounds.max() / widths.max(), multipliers == widths
        if 2 * np.count_nonzero(bound & (widths > 0)) < len(old.free) or multipliers[bound].sum() < 0.3 * old.total:
            return Box.of(signs, bounds, multipliers, scores)
        multipliers = np.where(bound, bounds, np.minimum(growth * multipliers, bounds))
        return Box.of(signs, bounds, multipliers, scores * (growth if isinstance(self.engine, KernelEngine) else 1.0))

    def _solution(self, task: Task, box: Box, weights: Array) -> Solution:
        multipliers = np.abs(box.beta)
        if self.groups is not None:
            multipliers = (multipliers / (box.high - box.low))[self.groups] * task.bounds
        multipliers = feasible_multipliers(task, multipliers)
        return Solution(
            multipliers * task.signs if isinstance(self.engine, KernelEngine) else weights, 0.0, multipliers
        )

    def _shortened(self, task: Task, box: Box, solution: Solution) -> Solution:
        """By the engine's own residuals, which saves a pass over the data when the time is up."""
        scores = self.engine.signs - box.residuals
        norm = math.sqrt(abs(box.beta @ scores))
        length = best_length(task, scores if self.groups is None else scores[self.groups], norm)[1]
        return solution.but(weights=length * solution.weights)

    def _box(self, task: Task, certificate: Certificate) -> Box:
        scores = (certificate.margins * task.signs - certificate.intercept)[self.leaders]
        return Box.of(self.engine.signs, self._merged(task.bounds), self._merged(certificate.multipliers), scores)

    def _mended(self, task: Task, first: Certificate, options: Options) -> list[Certificate]:
        """Go on from the verifier's own margins until it is satisfied. Returns each certificate on the way."""
        seen = [first]
        for attempt in range(1, _ATTEMPTS):
            last = seen[-1]
            if (
                last.holds
                or options.expired
                or (attempt > 1 and (last.undecidable or (_drowned(last) and not last.gap < _CLOSE)))
            ):
                break
            sound = last.gap < 0.9
            box = self._box(task, last) if sound else self._rebounded(None, self._merged(task.bounds))
            weights = self.engine.improve(
                box, last.weights if sound else None, options.tol / 10**attempt, options, again=True
            )
            seen.append(certify_mended(task, self._solution(task, box, weights), options.tol, intercept="middle"))
        return seen

    def _finished(self, task: Task, first: Certificate, started: float, options: Options) -> Run:
        seen = self._mended(task, first, options)
        best = _closest(seen)
        if not best.holds and not best.gap < _CLOSE:
            best = salvaged(task, seen)
        return self._run("dual", best, started, options, drowned=any(map(_drowned, seen)))

    def _hard(self, task: Task, options: Options) -> Certificate:
        """Raise C until no multiplier reaches it: the soft margin is then the hard one."""
        if isinstance(self.engine, KernelEngine):
            self.engine.reused = True
        C, box, weights = 100 / (float(np.mean(task.gram.diagonal)) or 1.0), None, None
        for _ in range(20):
            soft = replace(task, C=C, costs=np.ones(len(task)))
            box = self._rebounded(box, self._merged(soft.bounds))
            weights = self.engine.improve(box, weights, options.tol, options, again=False)
            if options.expired or not (np.abs(box.beta) >= box.high - box.low).any():
                break
            if isinstance(self.engine, KernelEngine) and 1e-16 * box.total * task.gram.diagonal.mean() > 0.01:
                break  # Rounding is now as large as the margins.
            C *= 100
        assert box is not None and weights is not None
        first = certify_mended(soft, self._solution(soft, box, weights), options.tol, intercept="middle")
        best = _closest(self._mended(soft, first, options))
        return certify_mended(task, best.solution, options.tol, intercept="middle")
