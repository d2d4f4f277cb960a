"""A result as titled tables of text, and the ways that numbers are written in them."""

import math
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORT = 10**16  # Numerator times denominator. A fraction with more digits than that says less than its decimals do.


class Mark(str):
    """A cell that gives an outcome, and so may be coloured. Users' text is never one."""

    @property
    def tone(self) -> str:
        good, bad = self in ("verified", "holds", "as it should", "right"), self in ("failed", "fails", "wrong")
        return "good" if good else "bad" if bad else "unsure"


@dataclass(frozen=True)
class Section:
    title: str
    headers: Sequence[str] = ()  # Without headers, each row is a name and a value.
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    verdict: Mark | None = None
    summary: str = ""
    cautions: Sequence[str] = ()


def visible(text: str) -> str:
    """Control characters spelt out, so that users' text cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def is_short(value: Fraction) -> bool:
    return abs(value.numerator) * value.denominator < _SHORT


def as_float(value: Fraction) -> float:
    return float(value) if abs(value) < sys.float_info.max else math.inf


def figure(value: float | Fraction | None, digits: int = 10) -> str:
    if isinstance(value, Fraction):
        return str(value) if is_short(value) else f"≈{figure(as_float(value), digits)}"
    return "–" if value is None or not math.isfinite(value) else f"{value + 0.0:.{digits}g}"


def small(value: float | None) -> str:
    return "–" if value is None or not math.isfinite(value) else f"{value:.1e}" if value else "0"


def percent(value: float | None) -> str:
    return "–" if value is None else f"{100 * value:.2f}%"


def seconds(value: float) -> str:
    return f"{value:.4f}" if value < 0.01 else f"{value:.3f}" if value < 10 else f"{value:.1f}"


def some(items: Sequence[Any], most: int = 12) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "") if len(items) else "none"


def vector(values: Iterable[Any], most: int = 8, digits: int = 6) -> str:
    """Entries that are rounding error beside the largest are shown as 0."""
    values = list(values)
    floor = 1e-12 * max((abs(value) for value in values if isinstance(value, float)), default=0)
    shown = [figure(value if abs(value) > floor else 0.0, digits) for value in values[:most]]
    return "(" + ", ".join(shown) + (f", … {len(values):,} in all)" if len(values) > most else ")")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
