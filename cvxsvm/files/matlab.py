"""MATLAB's files: a matrix of rows and a vector of labels."""

import io
import math
import struct
import zlib

from scipy import sparse

from cvxsvm.arrays import FLOAT_BYTES, Matrix
from cvxsvm.data.dataset import Dataset
from cvxsvm.data.labels import brief_list
from cvxsvm.data.matrices import as_matrix, dense
from cvxsvm.errors import InputError
from cvxsvm.files.streams import check_unpacked, damage_as, unpacked_limit
from cvxsvm.files.svmlight import label_column

_NUMBERS = {
    "double",
    "single",
    "logical",
    "sparse",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}
# From "MAT-File Format": a header, and then an element for each variable. An element is a tag (type, size) and data.
_HEADER, _TAG, _FLAGS, _COMPRESSED = 128, 8, 16, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16}  # Numbers, and UTF-8 for the name.


def read_matlab(data: bytes, name: str) -> Dataset:
    from scipy.io.matlab import varmats_from_mat, whosmat

    if data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{name} is in MATLAB's format 7.3, which cvxsvm does not read; save it with -v7.")
    with damage_as(f"{name} is a MATLAB file, but it is damaged or cut short."):
        listed = whosmat(io.BytesIO(data))
        usable = {title: shape for title, shape, kind in listed if kind in _NUMBERS and len(shape) == 2}
        for title, shape, kind in listed:
            if title not in usable and (title.lower() in ("x", "y") or not usable):
                what = f"{len(shape)}-dimensional" if kind in _NUMBERS else kind
                raise InputError(f"In {name}, {title} is a {what} array; save X and y as plain matrices of numbers.")
        chosen = _chosen(usable, name)
        # Even a sparse matrix takes a number for each row. SciPy lists a sparse mask as logical.
        counts = {title: (max if kind in ("sparse", "logical") else math.prod)(shape) for title, shape, kind in listed}
        check_unpacked(FLOAT_BYTES * sum(counts[title] for title in chosen), len(data), name)
        files = dict(varmats_from_mat(io.BytesIO(data)))
        X, *labels = (_variable(files[title].getvalue(), title, len(data), name) for title in chosen)
    X = as_matrix(X, f"{chosen[0]} in {name}")
    if not labels:
        return Dataset(name, (), X, False, notes=(f"Read the variable {chosen[0]}.",))
    y = as_matrix(dense(labels[0]).ravel(), f"{chosen[1]} in {name}", copy=True)[:, 0]
    if len(y) != X.shape[0]:
        advice = ", so transpose it" if len(y) == X.shape[1] else ""
        raise InputError(
            f"In {name}, {chosen[0]} has {X.shape[0]:,} rows but {chosen[1]} has {len(y):,} values; "
            f"each row must be one example{advice}."
        )
    return Dataset(name, (label_column(y, name),), X, False, notes=(f"Read the variables {' and '.join(chosen)}.",))


def _variable(file: bytes, title: str, packed: int, name: str) -> Matrix:
    """From a file that holds nothing else. SciPy crashes on an element of an unknown type, so look at those first."""
    from scipy.io import loadmat

    header, element = file[:_HEADER], file[_HEADER:]
    tag = struct.Struct("<II" if header.endswith(b"IM") else ">II")
    if tag.unpack_from(element)[0] == _COMPRESSED:
        element = zlib.decompressobj().decompress(element[_TAG:], unpacked_limit(packed) + 1)
        check_unpacked(len(element), packed, name)
    at = _TAG + _FLAGS
    while at < len(element):
        kind, size = tag.unpack_from(element, at)
        inline, kind = divmod(kind, 2**16)  # Up to four bytes stand in the tag itself.
        if kind not in _PLAIN_TYPES or (not inline and at + _TAG + size > len(element)):
            raise ValueError
        at += _TAG if inline else _TAG + size + -size % _TAG
    matrix = loadmat(io.BytesIO(header + element), spmatrix=False)[title]
    if sparse.issparse(matrix):
        matrix.check_format(full_check=True)
    return matrix


def _chosen(shapes: dict[str, tuple[int, ...]], name: str) -> list[str]:
    """The names of the rows and of any labels: X and y, or else the only matrix and the only vector."""
    named = {letter: [title for title in shapes if title.lower() == letter] for letter in "xy"}
    matrices = named["x"] or [title for title, shape in shapes.items() if min(shape) > 1]
    vectors = named["y"] or [
        title for title, shape in shapes.items() if min(shape) == 1 < max(shape) and title not in matrices
    ]
    if len(matrices) != 1 or len(vectors) > 1 or any(min(shapes[title]) != 1 for title in vectors):
        raise InputError(
            f"{name} must hold a matrix X with a row for each example, and a vector y; "
            f"its arrays of numbers are {brief_list(list(shapes)) or 'none'}."
        )
    return matrices + vectors
