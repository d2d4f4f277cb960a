"""LIBSVM (svmlight) data files."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.dataset import Column, Dataset
from cvxsvm.data.matrices import MAX_COLUMNS, as_matrix, check_width, widened
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.threads import slices

_ENTRY = r"[ \t]+(?:\d+|qid):[^\s:,;]+"
_ROW = re.compile(rf"[^\s#:;,]*(?:[ \t]*,[ \t]*[+-]?\d+)*(?:{_ENTRY})+[ \t]*(?:#.*)?")
# With commas between entries or in values, or with blanks between labels or after colons, it is still no table.
_MISSPELT_ROW = re.compile(r"[+-]?[\w.]+(?:[ \t,;]+[+-]?\w+)*(?:[ \t,;]+\d+: ?[-+\d.e]+(?:,\d+\b(?!:))?){2,}[ \t,;]*")
_ANY_NUMBER = re.compile(rb"(?<=[ \t]0:)\?")  # LIBSVM's README writes a test row's serial number so.
_COMMENT = re.compile(rb"#.*")
_QUERY = r"qid:[\w.+-]+"  # SVMlight's group of a row, which only ranking needs.
_NUMBER = r"[+-]?(?:(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?ai:nan|inf|infinity))"
_BYTES_AT_A_TIME = 2**23  # Their words take several times as much memory.
_SYMMETRIC = 1e-3  # A kernel matrix is, to at least this, however it was rounded.


def looks_like_svmlight(text: bytes) -> bool:
    start = text[:100_000].decode(errors="replace")
    lines = [line.strip() for line in start.splitlines()[:50] if line.strip() and not line.lstrip().startswith("#")]
    lines = [line if len(line) <= 200 else re.sub(r"[ \t,;][^ \t,;]*$", "", line[:200]) for line in lines]
    with_entries = [line for line in lines if len(line.split()) > 1]
    if 2 * sum(bool(_ROW.fullmatch(line)) for line in with_entries) > len(with_entries):
        return True
    return 2 * sum(bool(_MISSPELT_ROW.fullmatch(line)) for line in lines) > len(lines)


def read_svmlight(text: bytes, name: str, reading: Reading) -> Dataset:
    """A file counts its columns from 1 unless it uses the index 0, but a test file counts as its training file did."""
    X, labels = parse_rows(_ANY_NUMBER.sub(b"0", text) if reading.numbered else text, name)
    label = label_column(labels, name)
    numbered = reading.numbered or (reading.index_base is None and _is_numbered_kernel(X, name, reading))
    if numbered:
        X.data[X.indices == 0] = 0
        X.eliminate_zeros()
    uses_zero = bool(X.nnz) and X.indices.min() == 0
    if reading.index_base == 1 and uses_zero:
        raise InputError(f"{name} uses the index 0, but the model's columns are numbered from 1.")
    base = int(not uses_zero) if reading.index_base is None else reading.index_base
    X = rebased(X, base)
    if reading.precomputed:  # Its last columns may be all zero, and so left out.
        X = widened(X, max(X.shape))
    return Dataset(name, (label,), as_matrix(X, name), False, base, numbered=numbered)


def label_column(labels: Array, name: str) -> Column:
    if len(wrong := np.flatnonzero(~(np.abs(labels) < 2**53))):  # Beyond that, different labels would become one.
        raise InputError(f"The label of data row {wrong[0] + 1} in {name} is not a finite number of at most 15 digits.")
    return Column("label", labels)


def _is_numbered_kernel(X: Matrix, name: str, reading: Reading) -> bool:
    """LIBSVM's precomputed format starts each row with 0:i, where i is the column that holds its own K(x, x)."""
    rows, width = X.shape
    if np.count_nonzero(X.indices == 0) < rows or width > MAX_COLUMNS:
        return False
    serials = X[:, [0]].toarray().ravel()
    if (serials % 1).any() or serials.min() < 1 or serials.max() > width or np.ptp(serials) == 0:
        return False
    some = np.flatnonzero(serials < width)[:100]
    block = X[some][:, serials[some].astype(int)].toarray()
    if not block.size or np.abs(block - block.T).max() > _SYMMETRIC * np.abs(block).max() or not block.any():
        return False
    if not reading.precomputed:
        raise InputError(f"{name} is a kernel matrix in LIBSVM's precomputed format; use --kernel precomputed.")
    if width > rows + 1 or (serials != np.arange(1, rows + 1)).any():
        raise InputError(f"The rows of {name} must be all those of its kernel matrix, in the order 0:1, 0:2 and so on.")
    return True


def rebased(X: Matrix, base: int) -> Matrix:
    check_width(X.shape[1] - base)
    return sparse.csr_array((X.data, X.indices - base, X.indptr), shape=(X.shape[0], max(X.shape[1] - base, 1)))


def parse_rows(text: bytes, name: str) -> tuple[Matrix, Array]:
    """The rows with their indices as written, and the labels."""
    if (loaded := _load_or_none(text)) is None:
        lines = text.split(b"\n")
        good, bad = 0, len(lines)
        while bad - good > 1:  # The loader does not say where it stopped.
            middle = (good + bad) // 2
            good, bad = (middle, bad) if _load_or_none(b"\n".join(lines[good:middle])) else (good, middle)
        raise InputError(f"Line {good + 1} of {name} is not a LIBSVM row: {_fault(lines[good])}.")
    X, labels = loaded
    if X.shape[0] == 0:
        raise InputError(f"{name} has no rows.")
    return X, labels


def _load_or_none(text: bytes) -> tuple[Matrix, Array] | None:
    try:
        return _load(text)
    except ValueError, OverflowError:
        return None


def _load(text: bytes) -> tuple[Matrix, Array]:
    """With Arrow, as scikit-learn's loader takes longer to import than most files take to solve."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def numbers(lists: Any, place: int, kind: str) -> Array:
        words = pc.list_slice(lists, place, place + 1).flatten()
        if len(words) < len(lists):
            raise ValueError("An entry has no value.")
        if kind == "int32" and pc.ascii_is_decimal(words := pc.ascii_ltrim(words, "+")).false_count:
            raise ValueError("An index is not written in decimal digits.")
        return np.from_dlpack(words.cast(kind))

    # Arrow loads pandas to convert a list or to make a NumPy array, so this goes through buffers.
    text = _COMMENT.sub(b"", text) if b"#" in text else text
    breaks = np.concatenate([[0], np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")), [len(text)]])
    lines = pa.LargeStringArray.from_buffers(len(breaks) - 1, pa.py_buffer(breaks), pa.py_buffer(text))
    if b"qid:" in text:
        lines = pc.replace_substring_regex(lines, rf"^(\s*\S+)\s+{_QUERY}(\s|$)", r"\1 ")
    labels, indices, values, counts = [], [], [], [np.zeros(1, int)]
    for piece in slices(len(lines), len(lines) * _BYTES_AT_A_TIME // max(len(text), 1)):
        rows = pc.ascii_trim_whitespace(lines[piece])
        words = pc.ascii_split_whitespace(rows.filter(pc.binary_length(rows).cast("bool")))
        entries = pc.split_pattern(pc.list_slice(words, 1).flatten(), ":", max_splits=1)
        labels.append(numbers(words, 0, "float64"))
        indices.append(numbers(entries, 0, "int32"))
        values.append(numbers(entries, 1, "float64"))
        counts.append(np.from_dlpack(words.value_lengths()) - 1)
    columns, starts = np.concatenate(indices), np.concatenate(counts).cumsum()
    X = sparse.csr_array((np.concatenate(values), columns, starts), (len(starts) - 1, int(columns.max(initial=0)) + 1))
    if not X.has_canonical_format:
        raise ValueError("The indices must increase.")
    return X, np.concatenate(labels)


def _fault(row: bytes) -> str:
    line = row.partition(b"#")[0].decode(errors="replace")
    label, *entries = re.findall(r"\S+", line, re.ASCII)  # A no-break space is no blank to the loader.
    if several := re.match(r"\s*([+-]?\w+(?:[ \t]*,[ \t]*[+-]?\w+|[ \t]+\d+)+)(?=\s|$)", line):
        return f"it has several labels ({several[1][:40]}), and an SVM takes one for each row, not multi-label data"
    if "," in line or ";" in label:
        return "that has blanks between its entries and no commas; if this is a table, name its --separator"
    if not re.fullmatch(_NUMBER, label):
        return f"its label {label[:40]!r} is not a number"
    if entries and re.fullmatch(_QUERY, entries[0]):
        del entries[0]
    last = -1.0
    for entry in entries:
        if not (found := re.fullmatch(rf"\+?([0-9]+):{_NUMBER}", entry)):
            return f"{entry[:40]!r} is not index:value"
        if not last < (last := float(found[1])) < 2**31:
            return f"its indices must increase, from 0 to 2³¹, and {entry[:40]!r} does not"
    return "it is not a label and index:value pairs"
