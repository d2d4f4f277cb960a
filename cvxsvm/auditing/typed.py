"""Numbers as a person writes them: as fractions such as "2/3", or as decimals with only so many places."""

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from numbers import Rational
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError

_MOST_PLACES = 9  # More were not written by hand.
_SOLVED_TO = 1e-4  # Of a step. The truth is itself computed, and may lie just off a round number.
_MOST_TYPED = 1000  # Nor were more numbers than this.


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Array
    steps: Array  # One unit in the last decimal place of each, or 0 for a whole number or a fraction.
    entries: Array  # As they were given.

    @classmethod
    def of(cls, given: Any, name: str) -> Numbers:
        try:
            entries = np.ravel(given if isinstance(given, np.ndarray) else np.array(given, dtype=object))
            if entries.dtype.kind in "fiu" and len(entries) > _MOST_TYPED:
                return cls(entries.astype(float), np.zeros(len(entries)), entries)
            values, steps = np.array([_read(entry) for entry in entries.tolist()]).reshape(-1, 2).T
        except TypeError, ValueError, ArithmeticError, InvalidOperation:
            raise InputError(f'The {name} must be numbers, or fractions such as "2/3".') from None
        return cls(values, steps, entries)

    def round_to(self, truth: Array, least_step: float) -> bool:
        """Whether these are ``truth``, rounded or cut off. A whole number is taken to have ``least_step``."""
        steps = np.where(self.steps > 0, self.steps, least_step)
        lost = np.abs(truth) - np.abs(self.values)
        cut_off = (self.values * truth >= 0) & (lost >= 0) & (lost < steps * (1 - _SOLVED_TO))
        return bool(((np.abs(self.values - truth) <= steps / 2 * (1 + _SOLVED_TO)) | cut_off).all())


def as_text(entry: Any) -> str:
    return repr(entry).removesuffix(".0") if type(entry) is float else str(entry).replace("−", "-").replace(" ", "")


def _read(entry: Any) -> tuple[float, float]:
    if isinstance(entry, Rational):
        return float(entry), 0.0
    if "/" in (text := as_text(entry)):
        top, bottom = text.split("/")
        return float(Decimal(top) / Decimal(bottom)), 0.0  # Each alone may be too long for a float.
    number = Decimal(text)
    places = -int(number.as_tuple().exponent) if number.is_finite() else 0
    return float(number), 10.0**-places if 0 < places <= _MOST_PLACES else 0.0
