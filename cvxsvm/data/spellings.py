"""When two texts name the same column, category or label."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

NUMERAL = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_LEADING_ZERO = re.compile(r"0\d+(\.\d*)?")
_LONG = re.compile(r"[+-]?\d{16,}")  # float64 cannot tell such whole numbers apart.


def text_key(text: Any, keep_case: bool = False) -> str:
    """What spellings of one name or category have in common."""
    if isinstance(text, float):
        return repr(text + 0.0).removesuffix(".0")
    words = " ".join(unicodedata.normalize("NFKC", str(text)).split())
    return words if keep_case else words.casefold().removesuffix(".") or words


def name_key(name: Any) -> str:
    return " ".join(text_key(name).replace("_", " ").split())


def is_long(text: str) -> bool:
    return bool(_LONG.fullmatch(text))


def is_code(text: str) -> bool:
    """Whether a numeral, such as a postcode or a long id, would lose something by becoming a number."""
    return bool(_LEADING_ZERO.fullmatch(text)) or is_long(text)


def value_of(text: str) -> float | None:
    return float(text) if NUMERAL.fullmatch(text) else None


class Known:
    """The categories or labels of a model, to be found again in another file.

    Among numbers, 1 and 1.0 are one. Among text, 250.1 and 250.10 are two codes, unless ``always_by_value``.
    """

    def __init__(self, names: Sequence[Any], *, keep_case: bool, always_by_value: bool = False) -> None:
        texts = [text_key(name) if isinstance(name, float) else str(name) for name in names]
        self.keep_case, self.exact = keep_case, {text: at for at, text in enumerate(texts)}
        self.by_text = {text_key(text, keep_case): at for at, text in enumerate(texts)}
        short = {at: value_of(text) for at, text in enumerate(texts) if not is_long(text)}
        by_value = {value: at for at, value in short.items() if value is not None}
        self.numbers, self.always_by_value = len(by_value) == len(short), always_by_value
        self.by_value = by_value if self.numbers or always_by_value else {}

    def find(self, text: str, value: float | None = None) -> int | None:
        """``value`` is the number that ``text`` stands for in its own file, if that is known."""
        value = value_of(text) if value is None else value
        as_text = self.exact.get(text, self.by_text.get(text_key(text, self.keep_case)))
        if value is None or (is_long(text) and not self.always_by_value):
            return as_text
        return self.by_value.get(value) if as_text is None or (self.numbers and not is_long(text)) else as_text
