"""From floats to rational numbers, and back."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.arrays import Array

Reader = Callable[[float], fmpq]
ZERO, ONE = fmpq(0), fmpq(1)
PRIME = 2**61 - 1  # Rows that are independent modulo a prime are independent, and that is quick to find.


def as_decimal(value: float) -> fmpq:
    """The shortest decimal that gives this float, so 0.1 is 1/10."""
    return fmpq(*Decimal(repr(float(value))).as_integer_ratio())


def as_binary(value: float) -> fmpq:
    """The float's own value."""
    return fmpq(*float(value).as_integer_ratio())


def objects(items: Iterable[Any]) -> Array:
    return np.fromiter(items, dtype=object)


def zeros(count: int) -> Array:
    return np.full(count, ZERO, dtype=object)


def read_all(values: Array, read: Reader) -> Array:
    distinct, places = np.unique(values, return_inverse=True)
    return objects(map(read, distinct.tolist()))[places]


def total(values: Array) -> fmpq:
    return sum(values.tolist(), ZERO)


def dot(left: Array, right: Array) -> fmpq:
    """As a product of matrices, which reduces one fraction where a sum would reduce each."""
    return (fmpq_mat(1, len(left), left.tolist()) * fmpq_mat(len(right), 1, right.tolist()))[0, 0]


def nearest_float(value: fmpq) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def nearest_floats(values: Array) -> Array:
    return np.fromiter(map(nearest_float, values), dtype=float, count=len(values))


def float_above(value: fmpq) -> float:
    """The least float that is not below ``value``. So no positive number is taken for 0."""
    nearest = nearest_float(value)
    return nearest if math.isinf(nearest) or as_binary(nearest) >= value else math.nextafter(nearest, math.inf)


def float_below(value: fmpq) -> float:
    return 0.0 - float_above(-value)


@Rational.register
@dataclass
class _InLowestTerms:
    """Fraction copies such a number as it is. Reducing a long one again would take longer than finding it did."""

    numerator: int
    denominator: int


def as_fraction(value: fmpq) -> Fraction:
    return Fraction(_InLowestTerms(int(value.p), int(value.q)))  # type: ignore[call-overload]
