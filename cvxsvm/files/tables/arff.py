"""Weka's ARFF files, whose header gives each column's name and type."""

import re
from dataclasses import replace

from cvxsvm.data.dataset import Dataset
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.columns import column_from_values
from cvxsvm.files.tables.layout import assembled, check_table_width

MAX_ARFF_CELLS = 50_000_000  # Sparse rows are filled in.
_ATTRIBUTE = re.compile(r"^[ \t]*@attribute\b", re.IGNORECASE | re.MULTILINE)
_ROW = re.compile(r"^[ \t]*[^\s@%]", re.MULTILINE)
# The library knows no dates, and it cuts the fraction off a number that is declared an integer, which Weka does not.
# Nor does it know a range after the type, or a comment after anything.
_RETYPED = re.compile(
    r"""^([ \t]*@attribute\s+(?:'[^'\n]*'|"[^"\n]*"|\S+)\s+)(date|integer|real|numeric)\b.*""", re.I | re.M
)
# Or else a quotation, which stays. One that is left open runs to the line's end, so that no line is searched twice.
_COMMENT = re.compile(r"""('(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?)|(?<=[ \t])%.*""")
_KEYWORD = re.compile(r"^([ \t]*@\w+)\t", re.MULTILINE)  # It wants a space there.
_CAUSES = {  # The library's own messages fail on a row that holds a per cent sign.
    "BadDataFormat": "a row has too few or too many values",
    "BadNominalValue": "a value is not among those declared",
    "BadNumericalValue": "a value is not a number",
    "BadAttributeName": "two attributes have the same name",
    "BadAttributeType": "an attribute is not numeric, nominal, a string or a date",
}


def read_arff(data: bytes, name: str, reading: Reading) -> Dataset:
    import arff

    text = _KEYWORD.sub(r"\1 ", _COMMENT.sub(r"\1", data.decode()))
    check_table_width(width := len(_ATTRIBUTE.findall(text)), name)
    if width * len(_ROW.findall(text)) > MAX_ARFF_CELLS:
        raise InputError(f"{name} holds more than {MAX_ARFF_CELLS:,} cells, which is the limit; use LIBSVM's format.")
    try:
        file = arff.loads(_RETYPED.sub(lambda found: found[1] + ("string" if found[2][0] in "dD" else "real"), text))
    except (arff.ArffException, ValueError, LookupError, TypeError) as error:
        where = f" in line {error.line}" if isinstance(error, arff.ArffException) else ""
        cause = _CAUSES.get(
            type(error).__name__, "a declaration is malformed, or a row is not values with commas between them"
        )
        raise InputError(f"{name} is not an ARFF file that can be read: {cause}{where}.") from None
    if not file["data"]:
        raise InputError(f"{name} has a header but no rows of data.")
    columns = []
    for (title, kind), values in zip(file["attributes"], zip(*file["data"])):
        column = column_from_values(cells.tidy(title), values, cells.POINT, reading)
        declared = isinstance(kind, list)
        columns.append(replace(column.as_categories() if declared and column.doubt else column, nominal=declared))
    return assembled(name, columns, [False] * len(columns), True, ())
