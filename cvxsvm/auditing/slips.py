"""The classic slips in an answer that was worked out by hand. Each is named only if undoing it gives the optimum."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.auditing.claims import Claim
from cvxsvm.data.gram import LinearGram
from cvxsvm.losses import Kind
from cvxsvm.options import NATIVE_TOL, Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.engine import Native
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended
from cvxsvm.workflows.results import TaskResult

_EXACT, _TWO_DIGITS = 1e-3, 0.02  # The relative differences that a solver leaves, and that rounding by hand does.
_LEFT_BY_SCALING = 0.1  # Of the error. If more is left, the scale was not what was wrong.
_MOST_SHOWN = 4  # Weights in a sentence.


@dataclass(frozen=True, eq=False)
class Marking:
    task: Task
    claim: Claim
    answer: Certificate  # Of the claim's own w and b.
    multipliers: Array | None  # The claim's own.
    optimum: TaskResult
    options: Options

    def slip(self) -> str | None:
        for test in (self._rounded, self._signed, self._forgotten_half, self._wrong_scale, self._wrong_objective):
            if not self.options.expired and (cause := test()):
                return cause
        return None

    @property
    def best(self) -> Certificate:
        assert self.optimum.certificate is not None
        return self.optimum.certificate

    @cached_property
    def alike(self) -> float:
        """Within this relative difference, a repaired answer is the optimum. It follows the digits that were given."""
        coarsest = max(each.steps.max() / (np.abs(each.values).max() or 1.0) for each in self.claim.typed.values())
        return float(np.clip(2 * coarsest, _EXACT, _TWO_DIGITS))

    def _rounded(self) -> str | None:
        typed, optimum = self.claim.typed, self.optimum
        steps = np.concatenate([numbers.steps for numbers in typed.values()])
        if not steps.any() or self._misstates_objective:
            return None
        assert optimum.intercept_interval is not None
        truths = {"weights": optimum.weights, "multipliers": optimum.multipliers}
        if "intercept" in typed:
            truths["intercept"] = np.clip(typed["intercept"].values, *optimum.intercept_interval)
        if not all(
            numbers.round_to(np.asarray(truths[name]), steps[steps > 0].min()) for name, numbers in typed.items()
        ):
            return None
        return 'It is right to the digits given, and only their rounding fails; give fractions, such as "2/3".'

    def _signed(self) -> str | None:
        if self.multipliers is None or self.task.loss.kind is not Kind.CLASSES or self.multipliers.min() >= 0:
            return None
        if not replace(self, multipliers=self.multipliers * self.task.signs)._same_multipliers(self.best, 1):
            return None
        return "Its multipliers are λᵢyᵢ, as in scikit-learn's dual_coef_; give λᵢ itself, which is never negative."

    def _forgotten_half(self) -> str | None:
        """Without the ½, the primal is twice the problem at C/2, and the dual is half the problem at 2C."""
        if not self.task.loss.takes_C:
            return None
        if self.multipliers is not None or not self._same_plane(self.best):
            halved = self._optimum_at(self.task.C / 2)
            if self._same_multipliers(halved, 2) and ("weights" not in self.claim.typed or self._same_plane(halved)):
                return "It forgets the ½ in ½‖w‖², which doubles the multipliers and acts as half the C."
        if self.multipliers is not None and self._same_multipliers(self._optimum_at(2 * self.task.C), 1 / 2):
            return (
                "It forgets the ½ in the dual's quadratic term, which halves the multipliers and acts as twice the C."
            )
        return None

    def _wrong_scale(self) -> str | None:
        if self.task.loss.kind is not Kind.CLASSES or not self.answer.norm or not self.best.norm:
            return None
        if self.multipliers is not None and self.multipliers.min() < -self.alike * self.multipliers.max():
            return None  # No scale makes those right.
        size = self.best.norm / self.answer.norm
        for factor in (size, -size):
            within = min(self.alike, _LEFT_BY_SCALING * abs(factor - 1))
            if abs(factor - 1) > self.alike and self._same_plane(self.best, factor, within):
                reversal = "Its signs are reversed: the positive class is the later one in sorted order."
                if abs(factor + 1) <= self.alike:
                    return reversal
                scale = f"It is the right hyperplane at the wrong scale: multiply w and b by {factor:.4g}."
                if self.task.hard and abs(factor) > 1:
                    scale += " As it stands, it breaks the hard margin."
                return scale if factor > 0 else f"{scale} {reversal}"
        return None

    @property
    def _misstates_objective(self) -> bool:
        stated = self.claim.objective
        return stated is not None and abs(stated - self.best.upper) > _TWO_DIGITS * self.best.scale

    def _wrong_objective(self) -> str | None:
        stated, best = self.claim.objective, self.best
        if stated is None or not self._same_plane(best) or abs(stated - best.upper) <= self.options.tol * best.scale:
            return None
        if not self._misstates_objective:
            return None if self.answer.gap > self.options.tol else "Its objective is right only to the digits given."
        if abs(stated - best.upper - best.norm**2 / 2) <= _TWO_DIGITS * best.scale:
            return "Its w and b are right, but its objective forgets the ½ in ½‖w‖²."
        how = "right" if self.answer.gap <= self.options.tol else "nearly right"
        return f"Its w and b are {how}, but its objective is {stated:.6g} where theirs is {self.answer.upper:.6g}."

    def _optimum_at(self, C: float) -> Certificate:
        if self.task.hard:
            return self.best
        found = Native(self.task.at(C)).solve(replace(self.options, tol=NATIVE_TOL)).certificate
        assert found is not None
        return found

    def _same_plane(self, other: Certificate, factor: float = 1.0, within: float | None = None) -> bool:
        """Whether ``factor`` times the answer's w and b are those of ``other``."""
        within = self.alike if within is None else within
        change = factor * self.answer.weights - other.weights
        moved = factor * self.answer.scores(self.task) - other.scores(self.task)
        distance = math.sqrt(abs(change @ (change if isinstance(self.task.gram, LinearGram) else moved)))
        (low, high), room = other.intercept_interval, within * max(other.unit, abs(other.intercept))
        near_b = "intercept" not in self.claim.typed or low - room <= factor * self.answer.intercept <= high + room
        return distance <= within * other.norm and near_b

    def _same_multipliers(self, other: Certificate, factor: float) -> bool:
        """Whether the answer's, if it has any, are ``factor`` times a dual optimum beside ``other``."""
        if self.multipliers is None:
            return True
        task = self.task if self.task.hard else self.task.at(self.task.C / factor)
        undone = Solution(other.weights, other.intercept, self.multipliers / factor, split=other.split)
        return all(check.value <= self.alike for check in certify_mended(task, undone, self.alike).checks)

    def otherwise(self) -> str:
        weights, intercept = self.optimum.weights, self.optimum.intercept
        if weights is None or len(weights) > _MOST_SHOWN:
            return "No usual cause fits. If a solver gave this answer, tighten its tolerance."
        shown = ", ".join(f"{weight:.6g}" for weight in np.round(weights, 12) + 0.0)
        return f"No usual cause fits. The optimum has w = ({shown}) and b = {round(intercept or 0.0, 12) + 0.0:.6g}."
