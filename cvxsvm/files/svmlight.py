"""LIBSVM (svmlight) data files."""

from __future__ import annotations

import io
import re

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.dataset import Column, Dataset
from cvxsvm.data.matrices import as_matrix, check_width
from cvxsvm.errors import InputError

_ENTRY = r"[ \t]+(?:\d+|qid):[^\s:,;]+"
_ROW = re.compile(rf"^[^\s#:;]*(?:{_ENTRY})+[ \t]*(?:#.*)?$", re.MULTILINE)


def looks_like_svmlight(text: bytes) -> bool:
    start = text[:100_000].decode(errors="replace")
    lines = [line for line in start.splitlines()[:50] if line.strip() and not line.lstrip().startswith("#")]
    with_entries = [line.strip()[:200].rsplit(" ", len(line) > 200)[0] for line in lines if len(line.split()) > 1]
    return 2 * sum(bool(_ROW.match(line)) for line in with_entries) > len(with_entries)


def read_svmlight(text: bytes, name: str, index_base: int | None = None) -> Dataset:
    """``index_base`` is the training file's. A file by itself counts from 1 unless it uses the index 0."""
    X, labels = parse_rows(text, name)
    if not np.isfinite(labels).all():
        raise InputError(
            f"The label of data row {np.argmin(np.isfinite(labels)) + 1} in {name} is not a finite number."
        )
    uses_zero = bool(X.nnz) and X.indices.min() == 0
    if index_base == 1 and uses_zero:
        raise InputError(f"{name} uses the index 0, but the model's columns are numbered from 1.")
    base = int(not uses_zero) if index_base is None else index_base
    return Dataset(name, (Column("label", labels),), as_matrix(rebased(X, base), name), False, base)


def rebased(X: Matrix, base: int) -> Matrix:
    return sparse.csr_array((X.data, X.indices - base, X.indptr), shape=(X.shape[0], max(X.shape[1] - base, 1)))


def parse_rows(text: bytes, name: str) -> tuple[Matrix, Array]:
    """The rows with their indices as written, and the labels."""
    lines = None
    try:
        X, labels = _load(text)
    except (ValueError, OverflowError):
        lines = text.split(b"\n")
    if lines is not None:
        good, bad = 0, len(lines)
        while bad - good > 1:  # The loader does not say where it stopped.
            middle = (good + bad) // 2
            try:
                _load(b"\n".join(lines[good:middle]))
                good = middle
            except (ValueError, OverflowError):
                bad = middle
        raise InputError(
            f"Line {good + 1} of {name} is not a LIBSVM row: {_fault(lines[good].decode(errors='replace'))}."
        )
    if X.shape[0] == 0:
        raise InputError(f"{name} has no rows.")
    check_width(X.shape[1])
    return X, labels


def _load(text: bytes) -> tuple[Matrix, Array]:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO(text), zero_based=True)


def _fault(line: str) -> str:
    label, *entries = line.partition("#")[0].split() or [""]
    if re.fullmatch(r"\d+(,\d+)+", label):
        return f"it has several labels ({label}), and an SVM takes one for each row"
    try:
        float(label)
    except ValueError:
        return f"its label {label[:40]!r} is not a number"
    last = -1
    for entry in entries:
        index, _, value = entry.partition(":")
        try:
            float(value)
            if index != "qid" and not last < (last := int(index)) < 2**31:
                return f"its indices must increase, from 0 to 2³¹, and {entry[:40]!r} does not"
        except ValueError:
            return f"{entry[:40]!r} is not index:value"
    return "it cannot be read"
