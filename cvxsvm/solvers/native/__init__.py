"""The native engine. It prepares once, then solves for any C from any start, and the verifier judges each answer."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram, LinearGram
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.box import Box
from cvxsvm.solvers.native.kernel import KernelEngine
from cvxsvm.solvers.native.linear import LinearEngine
from cvxsvm.solvers.run import NATIVE, OUT_OF_TIME, Run
from cvxsvm.task import Task
from cvxsvm.threads import serial_blas
from cvxsvm.verifier import Certificate, certify
from cvxsvm.verifier.bounds import feasible_multipliers

_ATTEMPTS = 5


class Native:
    """``reused`` says that many solves will follow, so kernel columns are worth keeping between them."""

    def __init__(self, task: Task, *, reused: bool = False) -> None:
        self.task = task
        # The engine sees each repeated row once, with the sum of the bounds.
        self.leaders = self.groups = np.arange(len(task))
        gram = task.gram
        if isinstance(gram, KernelGram) and gram.repeats:
            _, self.leaders, self.groups = np.unique(task.twins(), return_index=True, return_inverse=True)
            gram = gram.subset(self.leaders)
        self.signs = task.signs[self.leaders]
        self.engine: KernelEngine | LinearEngine
        if isinstance(gram, KernelGram):
            self.engine = KernelEngine(gram, self.signs, reused)
        else:
            assert isinstance(gram, LinearGram)
            self.engine = LinearEngine(gram, self.signs)

    def solve(self, C: float, options: Options, start: Certificate | None = None, start_C: float | None = None) -> Run:
        """``start`` is an answer at ``start_C`` to begin from."""
        started, task = time.perf_counter(), self.task.at(C)
        with serial_blas(), np.errstate(all="ignore"):
            best = self._hard(task, options) if task.hard else self._soft(task, options, start, C / (start_C or C))
        status = "optimal" if best.holds else OUT_OF_TIME if options.expired else "stalled"
        formulation = "hard-dual" if task.hard else "dual"
        return Run(formulation, NATIVE, status, best.upper, best, time.perf_counter() - started, len(task))

    def _soft(self, task: Task, options: Options, start: Certificate | None, growth: float) -> Certificate:
        best = None
        for attempt in range(_ATTEMPTS):
            solution = self._improve(task, start, growth, options.tol / 10**attempt, options, again=attempt > 0)
            start, growth = certify(task, solution, options.tol, intercept="middle"), 1.0
            best = start if best is None or start.holds or start.gap < best.gap else best
            if start.holds or options.expired or (attempt and start.undecidable):
                break
            if not np.isfinite(start.gap):
                start = None
        assert best is not None
        return best

    def _improve(
        self, task: Task, start: Certificate | None, growth: float, tol: float, options: Options, *, again: bool
    ) -> Solution:
        bounds, weights = self.merged(task.bounds), None
        box = Box.of(self.signs, bounds)
        if start is not None:
            # Scaling λ with C keeps it feasible and keeps bound rows bound. With none bound, λ is already right.
            share = self.merged(start.multipliers) / self.merged(task.bounds / growth)
            full = share > 1 - 1e-14
            growth = growth if full.any() or share.max() > growth else 1.0
            multipliers = np.where(full, bounds, np.minimum(growth * self.merged(start.multipliers), bounds))
            scores, weights = (start.margins * task.signs - start.intercept)[self.leaders], start.weights
            box = Box.of(self.signs, bounds, multipliers, scores * (growth if self._kernel else 1.0))
        weights = self.engine.improve(box, weights, tol, options, again=again)
        multipliers = np.abs(box.beta)
        if len(bounds) < len(task):
            multipliers = (multipliers / bounds)[self.groups] * task.bounds
        else:
            multipliers = multipliers[self.groups]
        multipliers = feasible_multipliers(task, multipliers)
        return Solution(multipliers * task.signs if self._kernel else weights, 0.0, multipliers)

    @property
    def _kernel(self) -> bool:
        return isinstance(self.engine, KernelEngine)

    def merged(self, values: Array) -> Array:
        return np.bincount(self.groups, values)

    def _hard(self, task: Task, options: Options) -> Certificate:
        """Raise C until no multiplier reaches it: the soft margin is then the hard one."""
        unit = replace(task, costs=np.ones(len(task)))
        C, previous = 100 / (float(np.mean(task.gram.diagonal)) or 1.0), None
        for _ in range(16):
            soft = self._soft(unit.at(C), options, previous, 100.0 if previous else 1.0)
            if options.expired or soft.multipliers.max() < C * (1 - 1e-9) or not soft.gap < 1e-2:
                break
            C, previous = 100 * C, soft
        return certify(task, soft.solution, options.tol, intercept="middle")
