"""The interface between the data and everything that computes with them.

A vector of feature space is held as ``weights``: its coordinates w under the linear kernel, and otherwise its
coefficients α in Σ αᵢφ(xᵢ). Code that uses only these methods serves both.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import Kernel

# The error allowed for a sum, relative to the sum of its terms' sizes: four roundings.
ROUNDING = 2 * float(np.finfo(float).eps)


@dataclass(frozen=True)
class Features:
    """Rows φ(xᵢ) with φφᵀ = K, and the way back from coordinates in that space to ``weights``."""

    matrix: Matrix
    weights: Callable[[Array], Array]


@dataclass(frozen=True)
class Source:
    """Row i is ``X[index[i]]``, as the user gave it."""

    X: Matrix
    kernel: Kernel
    index: Array


@dataclass(frozen=True)
class Measures:
    """What a certificate needs of a primal vector w and a dual vector v, each with a bound on its rounding."""

    scores: Array  # w·φ(xᵢ)
    score_errors: Array
    primal: float  # ‖w‖²
    primal_error: float
    dual: float  # ‖v‖²
    dual_error: float
    distance: float  # ‖w − v‖²

    def stretched(self, factor: float) -> Measures:
        """For factor·w. The distance stays that of the w which the solver returned."""
        return replace(
            self,
            scores=factor * self.scores,
            score_errors=factor * self.score_errors,
            primal=factor**2 * self.primal,
            primal_error=factor**2 * self.primal_error,
        )


class Gram(ABC):
    centre: Array | None  # What was subtracted from every row.

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def diagonal(self) -> Array:
        """Kᵢᵢ."""

    @abstractmethod
    def block(self, rows: Array, columns: Array, dtype: Any = np.float64, out: Array | None = None) -> Array:
        """Part of K, as a new array or in ``out``."""

    @abstractmethod
    def combine(self, coefficients: Array) -> Array:
        """The weights of Σ coefficientsᵢ φ(xᵢ)."""

    @abstractmethod
    def scores(self, weights: Array) -> Array:
        """w·φ(xᵢ) for each row, and for each column of ``weights``."""

    @abstractmethod
    def measure(
        self, weights: Array, coefficients: Array, slack: float, shift: Array | None = None, scores: Array | None = None
    ) -> Measures:
        """Measure w = ``weights`` and v = ``combine(coefficients) + shift``. ``scores`` are those of w, if known.

        Rough error bounds cost nothing, and serve if they move the objective by less than ``slack``.
        """

    @abstractmethod
    def offset(self, weights: Array) -> float:
        """The intercept for the centred rows minus that for the user's rows."""

    @property
    def mended(self) -> bool:
        """Whether this is not quite the matrix that the user gave; see ``MendedGram``."""
        return False

    @property
    def added_to_diagonal(self) -> float:
        return 0.0

    @property
    def rounded(self) -> bool:
        """Whether it was mended because the matrix had lost digits."""
        return False

    def drift(self, weights: Array) -> Array | None:
        """f on each row under the kernel as the user gave it, minus f here. None where they are the same."""
        return None

    def doubt(self, weights: Array) -> Array | float:
        """How far the digits that a rounded matrix has lost may have moved each score."""
        return 0.0

    @abstractmethod
    def subset(self, rows: Array) -> Gram: ...

    @abstractmethod
    def twice(self) -> Gram:
        """All the rows and then all of them again, at no cost in memory or kernel entries."""

    @abstractmethod
    def averaged(self, shares: Matrix) -> Gram:
        """The operator whose row g is Σᵢ shares[g, i] φ(xᵢ)."""

    @abstractmethod
    def unaveraged(self, weights: Array, shares: Matrix) -> Array:
        """Weights of ``averaged(shares)`` as weights of this operator."""

    @abstractmethod
    def features(self) -> Features: ...

    @abstractmethod
    def identities(self) -> Array:
        """A number for each row, equal only where the rows are exactly equal."""

    @abstractmethod
    def source(self) -> Source:
        """What it was computed from, for exact arithmetic to compute it again."""
