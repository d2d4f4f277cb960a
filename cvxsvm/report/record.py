"""Results as strict JSON, and predictions as CSV."""

from __future__ import annotations

import csv
import io
import math
import re
from typing import Any

import numpy as np

from cvxsvm.data.labels import Kind
from cvxsvm.report.page import visible
from cvxsvm.report.rows import rows_for

_NUMBER = re.compile(r"[+-]\d*\.?\d*(e[+-]?\d+)?", re.IGNORECASE)


def strict_record(result: Any) -> dict[str, Any]:
    return _plain(rows_for(result).record(result))


def _plain(value: Any) -> Any:
    """Python's own types, with None for a number that is infinite or missing."""
    if isinstance(value, np.ndarray | np.generic):
        simple = value.dtype.kind in "iubU" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if simple else _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def predictions_csv(prediction: Any) -> str:
    if prediction.predicts is Kind.NUMBERS:
        lines = np.array([f"{value!r}\n" for value in prediction.values.tolist()], dtype=object)
    else:
        lines = np.array([_line(str(label)) for label in prediction.classes.tolist()], dtype=object)[prediction.values]
    lines[prediction.left_out] = _line("")
    return "prediction\n" + "".join(lines)


def _line(text: str) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow([_inert(visible(text))])
    return line.getvalue()


def _inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula, also after a separator that it may split at."""
    if _NUMBER.fullmatch(text):
        return text
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", text)
