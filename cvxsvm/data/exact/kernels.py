"""Each kernel's value on exact rows: an ``fmpq``, or where it is not rational a ball (``arb``) that holds it."""

from dataclasses import dataclass

import numpy as np
from flint import arb, fmpq

from cvxsvm.arrays import Array
from cvxsvm.data import kernels
from cvxsvm.data.exact.numbers import ZERO, Reader
from cvxsvm.data.exact.rows import WholeRows
from cvxsvm.data.exact.work import NoExactAnswer
from cvxsvm.data.kernels import Kernel

_RATIONAL = (
    *(kernels.Linear, kernels.Polynomial, kernels.Precomputed, kernels.Constant),
    *(kernels.Sum, kernels.Product, kernels.Power, kernels.Series, kernels.Columns),
)
_IN_BALLS = kernels.RBF, kernels.Laplacian, kernels.Exp, kernels.Damped, kernels.Normalized
_exp = np.frompyfunc(lambda value: arb(value).exp(), 1, 1)
_inverse_root = np.frompyfunc(lambda value: ZERO if value == 0 else arb(value).rsqrt(), 1, 1)


def is_rational(kernel: Kernel) -> bool:
    """Refuses a kernel whose formula is not known here."""
    for part in kernel.walk():
        if type(part) not in _RATIONAL + _IN_BALLS:
            raise NoExactAnswer(f"The kernel {part} has no exact form; give its matrix as a precomputed kernel.")
    return all(type(part) in _RATIONAL for part in kernel.walk())


@dataclass(frozen=True)
class Pairs:
    """Each row of ``left`` with each row of ``right``, or without ``right``, each with itself."""

    left: WholeRows
    right: WholeRows | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.left),) if self.right is None else (len(self.left), len(self.right))

    def products(self) -> Array:
        return self.left.squared_norms if self.right is None else self.left.products(self.right)

    def distances(self, power: int) -> Array:
        """Σ|xₖ − x′ₖ| to that power, which is 1 or 2, over that power of the denominator."""
        if self.right is None:
            return np.zeros(self.shape, dtype=object)
        if power == 1:
            return self.left.manhattan(self.right)
        return self.left.squared_norms[:, None] + self.right.squared_norms - 2 * self.products()

    def on(self, columns: list[int]) -> Pairs:
        return Pairs(self.left[:, columns], None if self.right is None else self.right[:, columns])


def values(kernel: Kernel, pairs: Pairs, read: Reader) -> Array:
    unit = fmpq(1, pairs.left.denominator)

    def of(part: Kernel) -> Array:
        return values(part, pairs, read)

    match kernel:
        case kernels.Linear():
            return pairs.products() * unit**2
        case kernels.Polynomial(degree, gamma, coef0):
            return (pairs.products() * (read(gamma) * unit**2) + read(coef0)) ** degree
        case kernels.RBF(gamma):
            return np.exp(pairs.distances(2) * arb(-read(gamma) * unit**2))
        case kernels.Laplacian(gamma):
            return np.exp(pairs.distances(1) * arb(-read(gamma) * unit))
        case kernels.Constant(value):
            return np.full(pairs.shape, read(value), dtype=object)
        case kernels.Sum(left, right):
            return of(left) + of(right)
        case kernels.Product(left, right):
            return of(left) * of(right)
        case kernels.Power(inner, exponent):
            return of(inner) ** exponent
        case kernels.Series(inner, coefficients):
            base = of(inner)
            return np.sum([base**power * read(factor) for power, factor in enumerate(coefficients)], axis=0)
        case kernels.Exp(inner):
            return _exp(of(inner))
        case kernels.Columns(inner, columns):
            return values(inner, pairs.on(list(columns)), read)
        case kernels.Normalized(inner) if pairs.right is None:
            diagonal = of(inner)  # Only once, or each level of nesting would double the time.
            factors = _inverse_root(diagonal)
            return diagonal * (factors * factors)
    assert isinstance(kernel, kernels.Damped | kernels.Normalized)
    first = _factors(kernel, pairs.left, read)
    both = first * first if pairs.right is None else np.outer(first, _factors(kernel, pairs.right, read))
    return of(kernel.kernel) * both


def _factors(kernel: kernels.Damped | kernels.Normalized, rows: WholeRows, read: Reader) -> Array:
    """g(x) in g(x) K(x, x′) g(x′)."""
    if isinstance(kernel, kernels.Damped):
        return _exp(values(kernels.Linear(), Pairs(rows), read) * -read(kernel.gamma))
    return _inverse_root(values(kernel.kernel, Pairs(rows), read))


def digits(kernel: Kernel, rows: WholeRows, read: Reader) -> float:
    """About how long a rational kernel's numerators and denominators are, without computing any."""
    parts = [digits(part, rows, read) for part in kernel.parts]
    given = [value for value in vars(kernel).values() if isinstance(value, float)]
    own = sum(read(value).height_bits() for value in [*given, *getattr(kernel, "coefficients", ())]) * np.log10(2)
    match kernel:
        case kernels.Linear() | kernels.Polynomial():
            return getattr(kernel, "degree", 1) * (2 * rows.digits + own)
        case kernels.Power(_, exponent):
            return exponent * parts[0]
        case kernels.Series(_, coefficients):
            return len(coefficients) * parts[0] + own
        case kernels.Precomputed():
            return rows.digits
    return sum(parts) + own
