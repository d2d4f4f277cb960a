"""What one cell's text means."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from cvxsvm.data.spellings import NUMERAL
from cvxsvm.files.reading import DAY_FIRST, MONTH_FIRST, Reading

POINT, COMMA = "point", "comma"
# Nothing in the file shows its decimal mark, and nothing hints at a comma.
LIKELY_POINT = "likely point"
_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING_WORDS = frozenset({"", "na", "n/a", "nan", "?", "null", "<na>", *_ERRORS})
# In a column of text these can be categories.
MISSING_NUMBERS = MISSING_WORDS | {"none", "-", "--", "–", "—", ".", "n.a.", "missing"}

_LONGEST_NUMBER = 400  # Characters. The largest float has 309 digits.
_RAISED_OR_LOWERED = re.compile("[¹²³⁰-₉]")  # Normalizing would turn 10² into 102.
_DRESSED = re.compile(r"(\()?([+-])?[$€£¥₹]? ?([+-])?([\d.,' ]*\d)(e[+-]?\d+)?(-)? ?([%$€£¥₹])?(\))?")
_FORMS = {
    POINT: re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[, ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?"),
    COMMA: re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?"),
}
_DATE_LIKE = re.compile(r"\d{1,4}[-/. ]\w{1,9}\.?[-/. ]+\d{1,4}\b.*|[a-z]{3,9}\.? \d{1,2},? \d{4}", re.IGNORECASE)
_DAYS = ["%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"]
_DAYS += [
    f"{first}{mark}{second}{mark}{year}"
    for first, second in (("%d", "%m"), ("%m", "%d"))
    for mark in "/-"
    for year in ("%Y", "%y")
]
_ORDERS = {"%d/%m": DAY_FIRST, "%d-%m": DAY_FIRST, "%m/%d": MONTH_FIRST, "%m-%d": MONTH_FIRST}
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? \+?)?(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)")
# Spreadsheets count from here, so a date and its serial number read the same.
_EPOCH = datetime(1899, 12, 30)


class Number(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma. None where it cannot be read so."""

    point: float | None
    comma: float | None

    @property
    def evidence(self) -> str | None:
        return COMMA if self.point is None else POINT if self.comma is None else None

    @property
    def ambiguous(self) -> bool:
        return self.evidence is None and self.point != self.comma


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())


def is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING_NUMBERS


def number(text: str) -> Number | None:
    """Reads signs, thousands marks, currency symbols, percentages and accountants' brackets."""
    if len(text := text.strip()) > _LONGEST_NUMBER or _RAISED_OR_LOWERED.search(text):
        return None
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("’", "'")
    if NUMERAL.fullmatch(text) and not re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text):
        return Number(float(text), None if "." in text and "e" not in text else float(text))
    if not (match := _DRESSED.fullmatch(text)):
        return None
    opening, before, after, body, exponent, trailing, unit, closing = match.groups("")
    signs = before + after + trailing  # Accounting programs write 2.33-.
    if bool(opening) != bool(closing) or len(signs) > 1:  # Two signs may or may not cancel.
        return None
    sign = "-" if opening else signs
    power = int(exponent[1:] or 0) - 2 * (unit == "%")
    values = []
    for style, mark in ((POINT, "."), (COMMA, ",")):
        digits = re.sub(rf"[^\d{mark}]", "", body).replace(mark, ".")
        values.append(float(f"{sign}{digits}e{power}") if _FORMS[style].fullmatch(body) else None)
    return Number(*values) if values != [None, None] else None


def decimal_mark(numbers: Iterable[Number | None]) -> str | None:
    """The mark that most of the numbers which can be read only one way use."""
    evidence = [each.evidence for each in numbers if each is not None and each.evidence]
    return max((POINT, COMMA), key=evidence.count) if evidence else None


def file_mark(numbers: Iterable[Number | None], reading: Reading, otherwise: str | None) -> str | None:
    """The user's option, or else what the file shows, or else what the model's training file showed."""
    learned = reading.learned(POINT, COMMA)
    if reading.decimal or len(learned) > 1:  # Where training had both, one column says nothing of another.
        return reading.decimal
    return decimal_mark(numbers) or (learned[0] if learned else otherwise)


def duration(text: str) -> float | None:
    """A time of day or a duration in days, as a spreadsheet counts it. Without its seconds it could be a ratio."""
    if not (match := _DURATION.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return days + (3600 * hours + 60 * minutes + seconds) / 86_400


def is_date(text: str) -> bool:
    return bool(_DATE_LIKE.fullmatch(text.strip())) and bool(date_readings([text.strip()]))


def date_readings(texts: list[str]) -> dict[str | None, list[float]]:
    """``texts`` as day numbers, for each order of day and month that fits all; under None if the form has one order."""
    readings: dict[str | None, list[float]] = {}
    if not _DATE_LIKE.fullmatch(texts[0]):
        return readings
    for form in [None, *(day + time for day in _DAYS for time in _TIMES)]:
        try:
            moments = [datetime.strptime(text, form) if form else datetime.fromisoformat(text) for text in texts]
        except ValueError:
            continue
        readings[_ORDERS.get((form or "")[:5])] = [
            (each.replace(tzinfo=None) - (each.utcoffset() or timedelta()) - _EPOCH) / timedelta(1) for each in moments
        ]
        if None in readings:
            break
    return readings
