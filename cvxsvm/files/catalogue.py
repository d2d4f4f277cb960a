"""Problem files in TOML, and the problems that come with the package."""

import math
import re
import tomllib
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from cvxsvm.data.dataset import Column, Dataset
from cvxsvm.data.labels import brief_list
from cvxsvm.data.matrices import as_matrix
from cvxsvm.data.spellings import is_long
from cvxsvm.errors import InputError
from cvxsvm.files.streams import FileName, display_name, read_bytes

_NUMBER, _NAME = (int, float), (str, int)
# Each key's types, and those of its items if it is a list or a table.
_SETTINGS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("loss", "norm", "kernel", "multiclass", "scale", "missing"), (str, ())),
    **dict.fromkeys(("separator", "decimal", "dates", "encoding", "sheet"), (str, ())),
    **dict.fromkeys(("C", "epsilon", "nu", "quantile", "degree", "coef0"), (_NUMBER, ())),
    **dict.fromkeys(("target", "weight", "id", "group"), (_NAME, ())),
    **dict.fromkeys(("intercept", "header", "keep_case"), (bool, ())),
    **dict.fromkeys(("drop", "categorical", "nonnegative", "nonpositive"), ((list, str), _NAME)),
    **dict.fromkeys(("na", "not_na"), (list, str)),
    "gamma": ((*_NUMBER, str), ()),
    "class_weight": ((str, dict), _NUMBER),
    "sample_weight": (list, _NUMBER),
}
_CONTENT: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("title", "description", "file", "sklearn"), (str, ())),
    "X": (list, (*_NUMBER, list)),
    "y": (list, (*_NUMBER, str)),
    "classes": (list, _NAME),
    "answer": (dict, (*_NUMBER, str, list, bool)),
}
KEYS = tuple(_CONTENT | _SETTINGS)
_ALSO_ANSWERS = {"intercept", "epsilon"}  # Settings whose names a solution has too.
_FRACTION = re.compile(r"-?[0-9]{1,300}(/[1-9][0-9]{0,300})?")  # No longer than a float can hold.
_SKLEARN = ("iris", "wine", "breast_cancer", "digits", "diabetes")


@dataclass(frozen=True)
class ProblemFile:
    path: Path
    content: dict[str, Any]
    settings: dict[str, Any]

    @property
    def data_file(self) -> Path | None:
        return self.path.parent / self.content["file"] if "file" in self.content else None

    def dataset(self) -> Dataset:
        """The rows that the file holds or names, unless they are in another file."""
        name, content = self.path.stem, self.content
        if "sklearn" in content:
            return _sklearn_set(content["sklearn"], content.get("classes"), name)
        X, y = as_matrix(content["X"], f"X in {self.path.name}"), content.get("y", [])
        if "y" not in content:
            return Dataset(name, (), X, False)
        if len(y) != X.shape[0]:
            raise InputError(f"X in {self.path.name} has {X.shape[0]} rows, but y has {len(y)} labels.")
        # Whoever lists the labels one by one means them as classes. float64 would merge very long whole numbers.
        if any(isinstance(label, str) or is_long(str(label)) for label in y):
            return Dataset(name, (_text_column("label", np.array(list(map(str, y)))),), X, False)
        if not all(math.isfinite(label) for label in y):
            raise InputError(f"y in {self.path.name} holds a label that is NaN or infinite.")
        return Dataset(name, (Column("label", np.array(y, dtype=float), nominal=True),), X, False)


def _text_column(name: str, labels: Any) -> Column:
    categories, codes = np.unique(labels, return_inverse=True)
    return Column(name, codes, tuple(categories.tolist()), nominal=True)


def _sklearn_set(which: str, classes: list[Any] | None, name: str) -> Dataset:
    from sklearn import datasets

    if which not in _SKLEARN:
        raise InputError(f"sklearn must be one of {', '.join(_SKLEARN)}, not {which!r}.")
    bunch = getattr(datasets, f"load_{which}")()
    if "target_names" not in bunch:  # Its target is a measurement.
        if classes:
            raise InputError(f"{which} has no classes to choose from.")
        return Dataset(name, (*map(Column, bunch.feature_names, bunch.data.T), Column("target", bunch.target)))
    labels = bunch.target_names[bunch.target]
    if unknown := [each for each in classes or () if each not in bunch.target_names.tolist()]:
        raise InputError(f"{which} has no class {unknown[0]!r}; it has {brief_list(bunch.target_names.tolist())}.")
    target = _text_column("class", labels) if labels.dtype.kind == "U" else Column("class", labels.astype(float))
    columns = [*map(Column, map(str, bunch.feature_names), bunch.data.T), target]
    kept = np.isin(labels, classes) if classes else slice(None)
    return Dataset(name, tuple(replace(column, values=column.values[kept]) for column in columns))


def read_problem_file(path: FileName) -> ProblemFile:
    name = display_name(path)
    try:
        table = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML in UTF-8: {error}.") from None
    entries: dict[str, Any] = {}
    for given, value in table.items():
        if (key := _key(given)) is None or key in entries:
            raise InputError(f"{name} has the unknown or repeated key {given!r}; the keys are {', '.join(KEYS)}.")
        entries[key] = value = math.inf if key == "C" and value == "inf" else value
        outer, inner = (_SETTINGS | _CONTENT)[key]
        right_types = isinstance(value, outer) and all(isinstance(item, inner) for item in _items(value))
        if not right_types or _too_large(value):
            advice = "; give a number, without quotation marks" if outer is _NUMBER else ""
            raise InputError(f"In {name}, {key} cannot be {str(value)[:60]!r}{advice}.")
    if sum(key in entries for key in ("X", "file", "sklearn")) != 1:
        raise InputError(f"{name} must give its data in exactly one way: X and y, file, or sklearn.")
    for key, partner in (("y", "X"), ("classes", "sklearn")):
        if key in entries and partner not in entries:
            raise InputError(f"In {name}, {key} has no effect without {partner}; remove it.")
    if below := [key for key in entries.get("answer", ()) if _key(key) in _SETTINGS.keys() - _ALSO_ANSWERS]:
        raise InputError(f"In {name}, {below[0]} stands below [answer], where it has no effect; move it above.")
    settings = {key: value for key, value in entries.items() if key in _SETTINGS}
    return ProblemFile(Path(path), {key: value for key, value in entries.items() if key in _CONTENT}, settings)


def _key(given: str) -> str | None:
    return next((key for key in KEYS if key.lower() == given.lower().replace("-", "_")), None)


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _too_large(value: Any) -> bool:
    """TOML's whole numbers have 64 bits, but Python's reader takes any."""
    return abs(value) >= 2**63 if isinstance(value, int) else any(map(_too_large, _items(value)))


def known_objective(answer: dict[str, Any]) -> float | Fraction | None:
    """From a problem file's answer. A whole number, or text such as "23/9", is exact."""
    value = answer.get("objective")
    if type(value) is int or (isinstance(value, str) and _FRACTION.fullmatch(value)):
        return Fraction(value)
    return value if isinstance(value, float) else None


def bundled_paths() -> dict[str, Path]:
    """In a wheel the problems lie inside the package; in a checkout, beside it."""
    packaged = Path(__file__).with_name("bundled")
    folder = packaged if packaged.is_dir() else Path(__file__).parents[2] / "problems"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_problem_file(source: Any) -> ProblemFile | None:
    """The problem that ``source`` names, or None if it is plain data. A real file wins over a bundled name."""
    if not isinstance(source, str | Path) and not hasattr(source, "__fspath__"):
        return None
    if Path(source).suffix.lower() == ".toml":
        return read_problem_file(source)
    bundled = bundled_paths().get(str(source).lower().replace("_", "-"))
    return read_problem_file(bundled) if bundled and not Path(source).is_file() else None
