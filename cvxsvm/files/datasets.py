"""Any data file as a Dataset. The contents decide the format, not the name."""

import os
import re
from typing import Any

from cvxsvm.data.dataset import Dataset
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.streams import as_utf8, display_name, read_bytes
from cvxsvm.files.svmlight import looks_like_svmlight, read_svmlight

_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ARFF = re.compile(rb"(?:\s++|%[^\n]*+)*+@relation\b", re.IGNORECASE)
_SVMLIGHT_NAME = re.compile(r"\.(libsvm|svmlight|svm)(\.(txt|gz|bz2|xz|zst))*$", re.IGNORECASE)


def read_dataset(source: Any, reading: Reading) -> Dataset:
    """``source`` is a path, "-" for standard input, or a data frame."""
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "columns"):
            raise InputError(f"Expected a file name or a data frame, not a {type(source).__name__}.")
        from cvxsvm.files.tables.typed import from_frame

        return from_frame(source, reading)
    data, name = read_bytes(source), display_name(source)
    if data.startswith((b"PAR1", *_WORKBOOKS)):
        from cvxsvm.files.tables.typed import read_parquet, read_workbook

        return (read_parquet if data.startswith(b"PAR1") else read_workbook)(data, name, reading)
    if data.startswith(b"MATLAB ") and b"MAT-file" in data[:30]:
        from cvxsvm.files.matlab import read_matlab

        return read_matlab(data, name)
    if data.startswith(b"# Created by Octave"):
        raise InputError(f"{name} is in Octave's text format, which cvxsvm does not read; save it with -v7.")
    text, encoding = as_utf8(data, name, reading.encoding)
    del data
    if b"\r" in text and text.count(b"\r") != text.count(b"\r\n"):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if _ARFF.match(text):
        from cvxsvm.files.tables.arff import read_arff

        return read_arff(text, name, reading)
    if not reading.separator and (looks_like_svmlight(text) or _SVMLIGHT_NAME.search(name)):
        return read_svmlight(text, name, reading)
    from cvxsvm.files.tables.delimited import read_delimited

    guessed = not reading.encoding and not encoding.startswith(("ascii", "utf"))
    notes = (f"Read as {encoding}; if names look wrong, use --encoding.",) if guessed else ()
    return read_delimited(text, name, reading, notes)
