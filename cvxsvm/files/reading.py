"""The options that settle an ambiguous file."""

from collections.abc import Sequence
from dataclasses import dataclass

from cvxsvm.data.preparation import VERSION
from cvxsvm.errors import InputError

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
# The options that a user may give.
READING = ("header", "separator", "decimal", "dates", "encoding", "sheet", "na", "not_na", "keep_case")


@dataclass(frozen=True)
class Reading:
    header: bool | None = None
    separator: str | None = None  # One character, "tab" or "blank".
    decimal: str | None = None  # "point" or "comma".
    dates: str | None = None  # "day-first" or "month-first".
    encoding: str | None = None
    sheet: str | None = None
    na: Sequence[str] = ()  # More texts that mark a missing value.
    not_na: Sequence[str] = ()  # Usual marks, such as NA, that are labels or categories here.
    keep_case: bool = False
    precomputed: bool = False  # Whether the rows are those of a kernel matrix.
    # What a model knows of its training file.
    names: Sequence[str] = ()
    width: int = 0  # How many columns it reads.
    index_base: int | None = None
    numbered: bool = False
    notation: Sequence[str] = ()
    version: int = VERSION

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise InputError(f"decimal must be 'point' or 'comma', not {self.decimal!r}.")
        if self.dates not in (None, DAY_FIRST, MONTH_FIRST):
            raise InputError(f"dates must be 'day-first' or 'month-first', not {self.dates!r}.")
        separator = {"tab": "\t", "\\t": "\t", "blank": " "}.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise InputError(f"The separator must be one character, 'tab' or 'blank', not {self.separator!r}.")
        object.__setattr__(self, "separator", separator)
        for name in ("na", "not_na"):
            marks = getattr(self, name)
            object.__setattr__(self, name, (marks,) if isinstance(marks, str) else tuple(map(str, marks)))

    def learned(self, *choices: str) -> list[str]:
        """Those of ``choices`` that the training file used."""
        return [choice for choice in choices if choice in self.notation]
