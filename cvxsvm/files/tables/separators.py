"""Which character separates the cells of a text table. Where two would do, the user is asked."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cvxsvm.data.spellings import name_key
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.layout import SAMPLE_ROWS, Row, is_value, sampled

BLANK = " "
SAMPLE_BYTES = 2_000_000
_ONE_COLUMN = "\t"
_NAMES = {"\t": "tab", ";": "';'", "|": "'|'", ",": "','", BLANK: "blank"}
_TOKEN = re.compile(r'(?:"[^"]*"|[^ \t])+')
_QUOTED = re.compile(rb'"[^"\n]*"')
_ROWS_JUDGED = 10  # The last of the sample, which no title is among.


def single_blanks(line: str) -> str:
    """With one blank in place of each run of blanks and tabs outside quotation marks."""
    return BLANK.join(_TOKEN.findall(line.strip()))


def head(text: bytes, separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and where in the text each ends."""
    position = 0

    def lines() -> Iterator[str]:
        nonlocal position
        while position < len(text):
            start, position = position, text.find(b"\n", position) + 1 or len(text)
            line = text[start:position].decode(errors="replace")
            yield single_blanks(line) + "\n" if separator == BLANK else line

    rows: list[Row] = []
    ends: list[int] = []
    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            rows.append(row)
            ends.append(position)
            if len(rows) >= SAMPLE_ROWS or (position > SAMPLE_BYTES and len(rows) > _ROWS_JUDGED):
                break
    except csv.Error:  # An enormous field: not the right separator, or a quote left open.
        pass
    return rows, ends


@dataclass(frozen=True)
class _Split:
    separator: str
    rows: int  # How many have the usual number of cells.
    numbers: float  # The share of cells that are numbers or dates.
    words: list[str]  # The other cells, leaving out those in quotation marks.

    def leaves(self, others: list[str]) -> bool:
        """Whether its cells still hold another reading's separator, as labels such as "2.54,Paris,yes" do."""
        marks = set(others) - {self.separator, BLANK}
        blanks = BLANK in others and self.separator != BLANK
        return any(marks & set(word) or (blanks and sum(map(is_value, word.split())) > 1) for word in self.words)


def _split(text: bytes, separator: str) -> _Split | None:
    """None unless it cuts most rows into the same number of cells, and into more than one."""
    rows, ends = head(text, separator)
    filled = [at for at, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        return None
    width, count = Counter(len(rows[at]) for at in reversed(filled)).most_common(1)[0]
    if width == 1 or 2 * count < len(filled):
        return None
    values, words = [], []
    for at in [at for at in filled if len(rows[at]) == width][-_ROWS_JUDGED:]:
        line = text[ends[at - 1] if at else 0 : ends[at]]
        quoted = {each[1:-1].decode(errors="replace") for each in _QUOTED.findall(line)}
        for cell in filter(str.strip, sampled(rows[at])):
            values.append(is_value(cell))
            if not values[-1] and cell not in quoted and cell.strip() not in quoted:
                words.append(cell.strip())
    return _Split(separator, count, round(sum(values) / max(len(values), 1), 1), words)


def find_separator(text: bytes, name: str, reading: Reading) -> str:
    if _is_the_one_column(text, reading):
        return _ONE_COLUMN
    comma_is_taken = reading.decimal == cells.COMMA and b'"' not in text[:SAMPLE_BYTES]
    found = [_split(text, each) for each in _NAMES if not (each == "," and comma_is_taken)]
    splits = {split.separator: split for split in found if split is not None}
    if not splits:
        return _ONE_COLUMN
    if "\t" in splits and BLANK in splits and splits["\t"].numbers >= splits[BLANK].numbers:
        del splits[BLANK]  # Runs of blanks include tabs, so that was the same reading or a worse one.
    # Blanks cut almost any text, so they must leave no stronger separator, even one that cuts the rows unevenly.
    clean = [each for each in splits.values() if not each.leaves([*(_NAMES if each.separator == BLANK else splits)])]
    ranked = sorted(clean or splits.values(), key=lambda each: (each.numbers, each.rows), reverse=True)
    best = ranked[0]
    rivals = [each for each in ranked[1:] if (each.numbers, each.rows) == (best.numbers, best.rows)]
    if clean:  # A reading that also cuts the header cannot be ruled out by what it leaves in the cells.
        rivals += [each for each in splits.values() if each.separator != BLANK and each.rows > best.rows]
    if rivals:
        choices = " or ".join(f"--separator {_NAMES[each.separator]}" for each in (best, rivals[0]))
        raise InputError(f"{name} can be cut into cells in two ways; say which with {choices}.")
    if not clean and best.separator == BLANK:
        raise InputError(f"No separator cuts the rows of {name} alike; correct them, or name it with --separator.")
    return best.separator


def _is_the_one_column(text: bytes, reading: Reading) -> bool:
    """The one that a model reads, whose name or decimal commas must not be cut."""
    first = text[:10_000].strip().partition(b"\n")[0].decode(errors="replace").strip().strip('"')
    if name_key(first) in map(name_key, reading.names):
        return True
    number = cells.number(first) if reading.width == 1 and reading.learned(cells.COMMA) else None
    return number is not None and number.comma is not None
