"""The problem that an answer is audited against. The answer may fill in what is not stated, but never change it."""

from __future__ import annotations

import math
import os
from numbers import Real
from typing import Any

import numpy as np

from cvxsvm.auditing.claims import Claim
from cvxsvm.data.dataset import MISSING
from cvxsvm.data.kernels import Kernel, as_kernel
from cvxsvm.data.labels import Labels, brief_list
from cvxsvm.errors import InputError
from cvxsvm.files.catalogue import find_problem_file
from cvxsvm.files.problems import by_label, load_problem
from cvxsvm.files.reading import READING
from cvxsvm.model import Model
from cvxsvm.multiclass import REST
from cvxsvm.problem import Origin, Problem
from cvxsvm.workflows.predicting import examples_for, true_codes

_SAME_PARAMETER = 1e-5  # LIBSVM's files may hold γ to six digits.


def problem_for(claim: Claim, X: Any, y: Any, settings: dict[str, Any]) -> Problem:
    """``settings`` are the user's own, and take precedence."""
    problem = (X.rebuilt(**settings) if settings else X) if isinstance(X, Problem) else _read(claim, X, y, settings)
    if not problem.plain:
        raise InputError("An audit takes no added constraints or penalty.")
    if claim.classes is not None:
        _check_fitted_to(claim, problem)
    elif len(problem.pairs) > 1:
        raise InputError(f"Plain arrays answer one two-class task, but these data make {len(problem.pairs)}.")
    return _under_its_kernel(claim, problem, settings)


def _read(claim: Claim, X: Any, y: Any, settings: dict[str, Any]) -> Problem:
    notes: list[str] = []
    known = {key: value for key, value in claim.settings.items() if value is not None}
    file = find_problem_file(X)
    stated = {} if file is None else file.settings
    if claim.classes is None:  # A fitted model brings its own problem, but plain arrays answer the one that is posed.
        stated = {"C": 1.0} | stated
        known.pop("kernel", None)
    if "C" in stated and "C" not in settings and known.setdefault("C", stated["C"]) != stated["C"]:
        raise InputError(
            f"The answer is for C = {known['C']}, but the problem has C = {stated['C']:g}; say which with -C."
        )
    if claim.model is not None and claim.coefficients is not None and "C" not in known | settings:
        known["C"] = float(abs(claim.coefficients).max()) or 1.0
        notes.append(f"The file holds no C, so its largest multiplier, {known['C']:g}, is taken; -C overrides that.")
    settings = known | settings
    if claim.model is not None:
        return _as_the_model_reads(claim.model, X, y, settings, notes)
    if y is None and not (isinstance(X, str | os.PathLike) or hasattr(X, "columns")):
        raise InputError("Give the training data as X and y, as a file, or as a Problem.")
    return load_problem(X, **settings) if y is None else Problem(X, y, **settings)


def _as_the_model_reads(model: Model, X: Any, y: Any, settings: dict[str, Any], notes: list[str]) -> Problem:
    weights = settings.pop("sample_weight", 1.0)
    if extra := sorted(settings.keys() & {"target", "drop", "categorical", "scale", "keep_case"}):
        raise InputError(f"The model knows how its data were prepared, so leave out --{extra[0].replace('_', '-')}.")
    weight = settings.pop("weight", model.training.get("weight"))
    reading = {key: settings.pop(key) for key in (*READING, "missing") if key in settings}
    examples = examples_for(model.preparation, X, **reading)
    rows, read = examples.features()
    if weight is not None and examples.dataset.matrix is None:
        weights = np.nan_to_num(examples.dataset.columns[examples.dataset.position(weight, "--weight")].values)
    elif model.training.get("weighted") and np.isscalar(weights):
        raise InputError("The model was trained with sample weights; give the same ones as sample_weight.")
    if y is None:
        if examples.target is None:
            raise InputError(f"{examples.dataset.name} has no labels; audit the model on its training data.")
        codes, unknown = true_codes(model, examples.target)
        weights = weights * (codes != MISSING)
        if unknown and (examples.weights[(codes == MISSING) & ~examples.target.missing] > 0).any():
            raise InputError(f"The data have the labels {brief_list(unknown, 5)}, which the model does not know.")
        y = Labels(model.classes, codes.clip(0))
    if isinstance(settings.get("class_weight"), dict):
        settings["class_weight"] = by_label(settings["class_weight"], model.classes, model.preparation.keep_case)
    origin = Origin(examples, (*read, *notes))
    names = model.preparation.feature_names
    return Problem(rows, y, sample_weight=weights * examples.weights, origin=origin, feature_names=names, **settings)


def _check_fitted_to(claim: Claim, problem: Problem) -> None:
    """The model's arrays must mean on these rows what they mean when it predicts."""
    assert claim.classes is not None and claim.intercepts is not None
    if not np.array_equal(claim.classes, problem.classes):
        own, found = brief_list(claim.classes.tolist()), brief_list(problem.classes.tolist())
        raise InputError(f"The model's classes are {own}, but the data's are {found}; audit it on its training data.")
    strategy = "ovr" if problem.pairs[0, 0] == REST else "ovo"
    if len(problem.pairs) > 1 and claim.settings["multiclass"] != strategy:
        raise InputError(
            f"The model has multiclass={claim.settings['multiclass']!r}, but the problem has {strategy!r}."
        )
    same_tasks = claim.model is None or np.array_equal(claim.model.pairs, problem.pairs)
    if len(claim.intercepts) != len(problem.pairs) or not same_tasks:
        raise InputError(
            f"The model's {len(claim.intercepts)} two-class tasks are not the data's {len(problem.pairs)}."
        )
    names = (
        claim.model.preparation.feature_names if claim.model else getattr(claim.estimator, "feature_names_in_", None)
    )
    named = problem.preparation.named and (claim.model is None or claim.model.preparation.named)
    if named and names is not None and tuple(names) != problem.feature_names:
        raise InputError(f"The model's columns are {brief_list(list(names))}; give the data with those, in that order.")
    if claim.model is not None:
        scaled, theirs = claim.model.preparation, problem.preparation
        if not all(np.array_equal(getattr(scaled, part), getattr(theirs, part)) for part in ("centre", "factor")):
            raise InputError("The model scales its rows otherwise than this Problem does; give the data as X and y.")


def _under_its_kernel(claim: Claim, problem: Problem, settings: dict[str, Any]) -> Problem:
    """Coefficients are another function under another kernel, so that is the one thing that cannot be overridden."""
    if "kernel" not in claim.settings:
        return problem
    own = as_kernel(claim.settings["kernel"])
    asked = {key: settings[key] for key in ("gamma", "degree", "coef0") if isinstance(settings.get(key), Real)}
    parameters = [(vars(part).get(key), value) for part in own.walk() for key, value in asked.items()]
    if not _alike(own, problem.kernel) or not all(_same(*pair) for pair in parameters):
        wanted = (
            ", ".join(f"{key}={value}" for key, value in asked.items()) if own == problem.kernel else problem.kernel
        )
        raise InputError(f"The model's kernel is {own}, and it cannot be audited under another ({wanted}).")
    return problem if claim.classes is None or own == problem.kernel else problem.rebuilt(kernel=own)


def _alike(own: Kernel, other: Kernel) -> bool:
    if type(own) is not type(other):
        return False
    return all(
        _alike(value, vars(other)[name]) if isinstance(value, Kernel) else _same(value, vars(other)[name])
        for name, value in vars(own).items()
    )


def _same(own: Any, other: Any) -> bool:
    """A parameter that the answer leaves open agrees with any."""
    if isinstance(own, Real) and isinstance(other, Real):
        return math.isclose(own, other, rel_tol=_SAME_PARAMETER)
    return own is None or own == other
