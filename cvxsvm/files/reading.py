"""The options that settle an ambiguous file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from cvxsvm.errors import InputError


@dataclass(frozen=True)
class Reading:
    header: bool | None = None
    separator: str | None = None  # One character, "tab" or "blank".
    decimal: str | None = None  # "point" or "comma".
    encoding: str | None = None
    sheet: str | None = None
    na: Sequence[str] = ()  # More texts that mark a missing value.
    keep_case: bool = False
    # What a model knows of its training file.
    names: Sequence[str] = ()
    index_base: int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise InputError(f"decimal must be 'point' or 'comma', not {self.decimal!r}.")
        separator = {"tab": "\t", "\\t": "\t", "blank": " "}.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise InputError(f"The separator must be one character, 'tab' or 'blank', not {self.separator!r}.")
        object.__setattr__(self, "separator", separator)
        object.__setattr__(self, "na", (self.na,) if isinstance(self.na, str) else tuple(self.na))
