"""What exact arithmetic may spend."""

import math
from dataclasses import dataclass, field

from cvxsvm.errors import InputError
from cvxsvm.options import MEGABYTE, Options

_BYTES_OF_A_NUMBER = 150  # Python's object and FLINT's own, before any digits.


class NoExactAnswer(InputError):
    """The problem is too large for exact arithmetic, or has no exact form."""


class Stopped(Exception):
    """The time is up, or the operations that were allowed."""


@dataclass
class Work:
    options: Options = field(default_factory=Options)
    allowed: float = math.inf  # Operations on exact numbers. A short one takes up to a microsecond.

    def spend(self, operations: float) -> None:
        """To be called before the operations are made."""
        self.allowed -= operations
        if self.allowed < 0 or self.options.remaining == 0:
            raise Stopped

    def hold(self, count: int, digits: float, purpose: str) -> None:
        """Refuse ``count`` numbers of so many digits, if they do not fit in the memory budget."""
        needed = count * (_BYTES_OF_A_NUMBER + digits)
        if needed > self.options.memory:
            raise NoExactAnswer(
                f"Exact arithmetic needs about {needed / MEGABYTE:,.0f} MB for {purpose}, over the memory budget of "
                f"{self.options.memory / MEGABYTE:,.0f} MB; use fewer rows or columns, or raise the budget."
            )
