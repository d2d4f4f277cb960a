"""Kernels of the form g(x) K(x, x′) g(x′)."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels.algebra import FLOAT32_RANGE, Kernel, call_text
from cvxsvm.data.points import Points
from cvxsvm.errors import InputError
from cvxsvm.options import positive


@dataclass(frozen=True)
class _Rescaled(Kernel):
    """g(x) K(x, x′) g(x′)."""

    kernel: Kernel

    @abstractmethod
    def factors(self, a: Points) -> Array:
        """g for each row."""

    def tile(self, a: Points, b: Points) -> Array:
        tile = self.kernel.tile(a, b)
        tile *= self.factors(a)[:, None]
        tile *= self.factors(b)
        return tile

    def diagonal(self, a: Points) -> Array:
        return self.kernel.diagonal(a) * self.factors(a) ** 2

    def fits_float32(self, a: Points) -> Array:
        # g can magnify what is left of an inner value that has underflowed.
        with np.errstate(all="ignore"):
            inner = self.kernel.diagonal(a)
        return self._in_range(a) & ((inner > 1 / FLOAT32_RANGE) | ((inner == 0) & (a.norms == 0)))

    @property
    def definite(self) -> bool:
        return self.kernel.definite


@dataclass(frozen=True)
class Weighted(_Rescaled):
    """g(x) K(x, x′) g(x′), where ``function`` takes a matrix of rows and returns one number for each."""

    function: Callable[[Matrix], Any]

    def factors(self, a: Points) -> Array:
        values = np.asarray(self.function(a.matrix.copy()), dtype=a.common.dtype).ravel()
        if len(values) != len(a):
            raise InputError(f"The weighting function returned {len(values)} values for {len(a)} rows.")
        return values

    def fits_float32(self, a: Points) -> Array:
        return np.zeros(len(a), dtype=bool)  # Nothing is known of the steps in the user's function.

    def __str__(self) -> str:
        return call_text("weighted", self.kernel, getattr(self.function, "__name__", "function"))


@dataclass(frozen=True)
class Damped(_Rescaled):
    """g(x) K(x, x′) g(x′) with g(x) = exp(−γ‖x‖²), the step from exp(2γ x·x′) to the RBF kernel."""

    gamma: float = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.gamma is not None:
            object.__setattr__(self, "gamma", positive("gamma", self.gamma))
        super().__post_init__()

    def factors(self, a: Points) -> Array:
        return np.exp(-self.gamma * a.norms)

    def amplification(self, a: Points) -> Array | float:
        return super().amplification(a) + self.gamma * a.norms

    def __str__(self) -> str:
        return call_text("damped", self.kernel, gamma=self.gamma)


@dataclass(frozen=True)
class Normalized(_Rescaled):
    """K(x, x′)/√(K(x, x) K(x′, x′)): the cosine in feature space, and 0 for a row of length 0."""

    def factors(self, a: Points) -> Array:
        return _inverse_lengths(self.kernel.diagonal(a), a)

    def diagonal(self, a: Points) -> Array:
        inner = self.kernel.diagonal(a)  # Only once, or each level of nesting would double the time.
        return inner * _inverse_lengths(inner, a) ** 2

    def __str__(self) -> str:
        return call_text("normalized", self.kernel)


def _inverse_lengths(diagonal: Array, a: Points) -> Array:
    return (1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))).astype(a.common.dtype)
