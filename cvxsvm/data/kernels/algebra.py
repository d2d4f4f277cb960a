"""What a kernel is, and the rules that make kernels from kernels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.matrices import as_matrix, entry_variance, squared_norms
from cvxsvm.data.points import Points
from cvxsvm.errors import InputError
from cvxsvm.options import positive

MAX_TERMS = 200
MAX_POWER = 1000
# Rows further than this many length scales from their centre are not centred: the subtraction's rounding would show.
STEEP = 512.0
# Products of two numbers up to this size, or down to its inverse, stay far inside float32.
FLOAT32_RANGE = 1e15


@dataclass(frozen=True)
class Kernel(ABC):
    """A function K(x, x′). Combine kernels with ``+``, ``*`` and ``**``; call one to get its matrix.

    A subclass is a frozen dataclass that defines ``tile``. The other methods have safe defaults.
    """

    def __post_init__(self) -> None:
        if sum(1 for _ in self.walk()) > MAX_TERMS:
            raise InputError(f"The kernel has more than {MAX_TERMS} kernels and operations in it, which is the limit.")

    @abstractmethod
    def tile(self, a: Points, b: Points) -> Array:
        """K(aᵢ, bⱼ) as a new array of the points' own precision."""

    def diagonal(self, a: Points) -> Array:
        """K(aᵢ, aᵢ)."""
        return np.concatenate([self.tile(a[at : at + 64], a[at : at + 64]).diagonal() for at in range(0, len(a), 64)])

    def amplification(self, a: Points) -> Array | float:
        """How many roundings' worth of error a row's entries carry, relative to √(Kᵢᵢ Kⱼⱼ)."""
        return 1.0 + sum(part.amplification(a) for part in self.parts)

    @property
    def definite(self) -> bool:
        """Whether it is positive semidefinite by construction. Otherwise its matrix is checked."""
        return False

    @property
    def stationary(self) -> bool:
        """Whether it is positive and depends on x − x′ alone."""
        return False

    @property
    def centrable(self) -> bool:
        """Whether shifting the data leaves the SVM the same, apart from b."""
        return self.stationary

    @property
    def steepness(self) -> float:
        """One over the shortest distance on which it varies, or 0 if it has no such scale."""
        return max((part.steepness for part in self.parts), default=0.0)

    def fits_float32(self, a: Points) -> Array:
        """For each row, whether every step of ``tile`` is known to stay within the range of float32."""
        return np.zeros(len(a), dtype=bool)

    def _in_range(self, a: Points) -> Array:
        """``fits_float32`` for a kernel whose steps are no larger than its parts and its result."""
        with np.errstate(all="ignore"):
            fits = (a.norms < FLOAT32_RANGE) & (np.abs(self.diagonal(a)) < FLOAT32_RANGE)
        for part in self.parts:
            fits &= part.fits_float32(a)
        return fits

    def effort(self, width: int) -> int:
        """About how many multiplications an entry costs, beyond one inner product of that width."""
        return sum(part.effort(width) for part in self.parts) + (width + 30) * max(len(self.parts) - 1, 0)

    @property
    def parts(self) -> list[Kernel]:
        return [value for value in vars(self).values() if isinstance(value, Kernel)]

    def walk(self) -> Iterator[Kernel]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def filled(
        self, X: Matrix, weights: Array | None = None, gamma: float | str = "scale", degree: int = 3, coef0: float = 0.0
    ) -> Kernel:
        """Fill in the parameters left as None, with scikit-learn's meanings."""
        if not isinstance(gamma, str):
            if gamma != 0:  # scikit-learn allows 0, which is then refused only by a kernel that uses it.
                positive("gamma", gamma)
        elif gamma not in ("scale", "auto"):
            raise InputError(f"gamma must be a positive number, 'scale' or 'auto', not {gamma!r}.")
        elif any(getattr(part, "gamma", 0) is None for part in self.walk()):
            spread = 1.0 if gamma == "auto" else entry_variance(X, np.ones(X.shape[0]) if weights is None else weights)
            gamma = 1 / (X.shape[1] * spread) if spread > 0 else 1.0
        return self._with({"gamma": gamma, "degree": degree, "coef0": coef0})

    def _with(self, defaults: dict[str, Any]) -> Kernel:
        changes = {}
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if isinstance(value, Kernel):
                changes[name] = value._with(defaults)
            elif value is None and name in defaults:
                changes[name] = defaults[name]
        return replace(self, **changes) if changes else self

    def __call__(self, A: Any, B: Any = None) -> Array:
        A = as_matrix(A)
        B = A if B is None else as_matrix(B)
        if A.shape[1] != B.shape[1]:
            raise InputError(f"The two sets of rows have {A.shape[1]} and {B.shape[1]} columns.")
        right = Points.of(B)
        return self.filled(B).tile(Points.of(A, like=right), right)

    def __add__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Real) and other == 0:  # So that sum() works.
            return self
        return Sum(self, _operand(other))

    def __radd__(self, other: float) -> Kernel:
        return self + other

    def __mul__(self, other: Kernel | float) -> Kernel:
        return Product(self, other) if isinstance(other, Kernel) else Product(_operand(other), self)

    def __rmul__(self, other: float) -> Kernel:
        return self * other

    def __truediv__(self, number: float) -> Kernel:
        return self * (1 / positive("A kernel's divisor", number))

    def __pow__(self, exponent: int) -> Kernel:
        return Power(self, exponent)

    def __sub__(self, other: object) -> Kernel:
        raise InputError("A difference of kernels need not be a kernel; use sums, products and positive multiples.")

    __rsub__ = __sub__

    def __neg__(self) -> Kernel:
        return 0 - self

    def exp(self) -> Kernel:
        return Exp(self)

    def on(self, columns: Sequence[int]) -> Kernel:
        """The same kernel on chosen columns, counted from 0."""
        return Columns(self, tuple(columns))


def _operand(value: Kernel | float) -> Kernel:
    return value if isinstance(value, Kernel) else Constant(value)


def whole(name: str, value: Any, largest: float = math.inf) -> int:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= largest and value % 1 == 0:
        return int(float(value))
    limit = "of at least 0" if largest == math.inf else f"from 0 to {largest}"
    raise InputError(f"{name} must be a whole number {limit}, not {value!r}.")


def call_text(name: str, *arguments: object, **named: Any) -> str:
    """``name(...)`` as the expression parser reads it, with unset parameters left out."""
    words = [*map(str, arguments), *(f"{key}={value}" for key, value in named.items() if value is not None)]
    return f"{name}({', '.join(words)})" if words else name


def _grouped(kernel: Kernel, *looser: type) -> str:
    return f"({kernel})" if isinstance(kernel, looser) else str(kernel)


@dataclass(frozen=True)
class Constant(Kernel):
    """K = c, for c > 0."""

    value: float
    definite = stationary = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", positive("A number in a kernel", self.value))

    def tile(self, a: Points, b: Points) -> Array:
        return np.full((len(a), len(b)), self.value, a.common.dtype)

    def diagonal(self, a: Points) -> Array:
        return np.full(len(a), self.value)

    def fits_float32(self, a: Points) -> Array:
        return self._in_range(a)

    def __str__(self) -> str:
        return repr(self.value).removesuffix(".0")


@dataclass(frozen=True)
class _Rule(Kernel):
    """A kernel computed entry by entry from its parts."""

    @abstractmethod
    def combine(self, *values: Array) -> Array:
        """May overwrite its arguments."""

    def tile(self, a: Points, b: Points) -> Array:
        return self.combine(*(part.tile(a, b) for part in self.parts))

    def diagonal(self, a: Points) -> Array:
        return self.combine(*(np.array(part.diagonal(a)) for part in self.parts))

    def fits_float32(self, a: Points) -> Array:
        return self._in_range(a)

    @property
    def definite(self) -> bool:
        return all(part.definite for part in self.parts)

    @property
    def stationary(self) -> bool:
        return all(part.stationary for part in self.parts)


@dataclass(frozen=True)
class Sum(_Rule):
    """K₁ + K₂."""

    left: Kernel
    right: Kernel

    def combine(self, *values: Array) -> Array:
        return np.add(values[0], values[1], out=values[0])

    def amplification(self, a: Points) -> Array | float:
        return np.maximum(self.left.amplification(a), self.right.amplification(a))

    @property
    def centrable(self) -> bool:
        return self.left.centrable and self.right.centrable

    def __str__(self) -> str:
        return f"{self.left} + {_grouped(self.right, Sum)}"


@dataclass(frozen=True)
class Product(_Rule):
    """K₁K₂, and so cK for a constant."""

    left: Kernel
    right: Kernel

    def combine(self, *values: Array) -> Array:
        return np.multiply(values[0], values[1], out=values[0])

    def tile(self, a: Points, b: Points) -> Array:
        if isinstance(self.left, Constant):
            tile = self.right.tile(a, b)
            return np.multiply(tile, self.left.value, out=tile)
        return super().tile(a, b)

    @property
    def centrable(self) -> bool:
        multiple = any(isinstance(part, Constant) for part in self.parts)
        return self.stationary or (multiple and self.left.centrable and self.right.centrable)

    def __str__(self) -> str:
        return f"{_grouped(self.left, Sum)}*{_grouped(self.right, Sum, Product)}"


def whole_power(values: Array, exponent: int) -> Array:
    """By repeated squaring, many times quicker than ``np.power``. May overwrite ``values``."""
    if exponent < 2:
        return values if exponent else np.ones_like(values)
    result = whole_power(np.square(values, out=None if exponent % 2 else values), exponent // 2)
    return np.multiply(result, values, out=result) if exponent % 2 else result


@dataclass(frozen=True)
class Power(_Rule):
    """Kᵖ for a whole p."""

    kernel: Kernel
    exponent: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "exponent", whole("A kernel's power", self.exponent, MAX_POWER))
        super().__post_init__()

    def combine(self, *values: Array) -> Array:
        return whole_power(values[0], self.exponent)

    def amplification(self, a: Points) -> Array | float:
        return 1.0 + self.exponent * self.kernel.amplification(a)

    def __str__(self) -> str:
        return f"{_grouped(self.kernel, Sum, Product, Power)}^{self.exponent}"


@dataclass(frozen=True)
class Series(_Rule):
    """c₀ + c₁K + c₂K² + …, for coefficients that are not negative."""

    kernel: Kernel
    coefficients: tuple[float, ...]

    def __post_init__(self) -> None:
        values = tuple(0.0 if c == 0 else positive("A non-zero series coefficient", c) for c in self.coefficients)
        if not any(values) or len(values) > MAX_POWER:
            raise InputError(f"A series needs from 1 to {MAX_POWER} coefficients, not all zero.")
        object.__setattr__(self, "coefficients", values)
        super().__post_init__()

    def combine(self, *values: Array) -> Array:
        total = np.full_like(values[0], self.coefficients[-1])
        for coefficient in self.coefficients[-2::-1]:
            total *= values[0]
            total += coefficient
        return total

    def amplification(self, a: Points) -> Array | float:
        return len(self.coefficients) * self.kernel.amplification(a)

    def fits_float32(self, a: Points) -> Array:
        return self._in_range(a) & all(c == 0 or 1 / FLOAT32_RANGE < c < FLOAT32_RANGE for c in self.coefficients)

    def __str__(self) -> str:
        return call_text("series", self.kernel, *self.coefficients)


@dataclass(frozen=True)
class Exp(_Rule):
    """exp K, element by element."""

    kernel: Kernel

    def combine(self, *values: Array) -> Array:
        return np.exp(values[0], out=values[0])

    def amplification(self, a: Points) -> Array | float:
        return 1.0 + np.abs(self.kernel.diagonal(a)) * self.kernel.amplification(a)

    def __str__(self) -> str:
        return call_text("exp", self.kernel)


@dataclass(frozen=True)
class Columns(_Rule):
    """K on chosen columns, counted from 0."""

    kernel: Kernel
    columns: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", tuple(whole("A kernel's column", column) for column in self.columns))
        if not self.columns:
            raise InputError("A kernel on chosen columns needs at least one column.")
        super().__post_init__()

    def _chosen(self, a: Points) -> Points:
        matrix = a.matrix
        if max(self.columns) >= matrix.shape[1]:
            last = matrix.shape[1] - 1
            raise InputError(f"The kernel uses column {max(self.columns)}, but the columns run from 0 to {last}.")
        chosen = matrix[:, list(self.columns)]
        chosen = chosen if a.frequent is None else chosen.toarray()
        return Points(np.column_stack([chosen, squared_norms(chosen), np.ones(len(a), chosen.dtype)]))

    def combine(self, *values: Array) -> Array:
        return values[0]

    def tile(self, a: Points, b: Points) -> Array:
        return self.kernel.tile(self._chosen(a), self._chosen(b))

    def diagonal(self, a: Points) -> Array:
        return self.kernel.diagonal(self._chosen(a))

    def amplification(self, a: Points) -> Array | float:
        return self.kernel.amplification(self._chosen(a))

    def fits_float32(self, a: Points) -> Array:
        return self.kernel.fits_float32(self._chosen(a))

    @property
    def centrable(self) -> bool:
        return self.kernel.centrable

    def __str__(self) -> str:
        return call_text("columns", self.kernel, *self.columns)
