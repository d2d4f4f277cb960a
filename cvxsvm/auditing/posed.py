"""The problem that an answer is audited against. The answer may fill in what is not stated, but never change it."""

import math
import os
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.auditing.claims import Claim
from cvxsvm.auditing.unstated import inferred
from cvxsvm.data.dataset import MISSING
from cvxsvm.data.examples import Examples, as_targets
from cvxsvm.data.kernels import Function, Kernel, as_kernel
from cvxsvm.data.labels import Labels, brief_list, checked_weights
from cvxsvm.data.objects import OnObjects
from cvxsvm.errors import InputError
from cvxsvm.files.catalogue import find_problem_file
from cvxsvm.files.problems import by_label, load_problem
from cvxsvm.files.reading import READING
from cvxsvm.known_formulations import HINGE
from cvxsvm.losses import LOSSES, OPTIONS, Kind, Loss, as_loss, settings_for
from cvxsvm.model import Model
from cvxsvm.multiclass import REST
from cvxsvm.problem import Origin, Problem
from cvxsvm.workflows.predicting import examples_for, true_codes

_SAME_PARAMETER = 1e-5  # LIBSVM's files may hold γ to six digits.
# The settings in which an answer and its problem can clash, and the option that settles each.
_FLAGS = {"loss": "--loss", "C": "-C", **{name: f"--{name}" for name in OPTIONS}, "intercept": "--no-intercept"}
# A problem file's word on these stands, whatever the model was trained with.
_POSED = {"kernel", "gamma", "degree", "coef0", "norm", "nonnegative", "nonpositive", "multiclass"}
_POSED |= {"class_weight", "sample_weight", "weight"}
_PREPARING = {"target", "drop", "categorical", "scale", "keep_case", "id", "group"}


def problem_for(claim: Claim, X: Any, y: Any, settings: dict[str, Any]) -> Problem:
    """``settings`` are the user's own, and take precedence."""
    if isinstance(kernel := claim.settings.get("kernel"), OnObjects) and not isinstance(X, Problem):
        X = kernel.against(X)
    problem = (X.rebuilt(**settings) if settings else X) if isinstance(X, Problem) else _read(claim, X, y, settings)
    if not problem.plain:
        raise InputError("An audit takes no added constraints or penalty, l1 norm or own formulation.")
    if claim.classes is not None:
        _check_fitted_to(claim, problem)
    elif len(problem.pairs) > 1:
        raise InputError(f"Plain arrays answer one two-class task, but these data make {len(problem.pairs)}.")
    return _under_its_kernel(claim, problem, settings)


def _read(claim: Claim, X: Any, y: Any, settings: dict[str, Any]) -> Problem:
    known = {key: value for key, value in claim.settings.items() if value is not None}
    file = find_problem_file(X)
    stated = {} if file is None else file.settings
    loss = as_loss(settings.get("loss") or known.get("loss") or stated.get("loss", HINGE))
    _check_kind(claim, loss)
    known, stated = settings_for(loss, known), settings_for(loss, stated)
    if claim.classes is None:  # A fitted model brings its own problem, but plain arrays answer the one that is posed.
        stated = settings_for(loss, {"loss": HINGE, "C": 1.0, "intercept": True} | loss.options) | stated
        known.pop("kernel", None)
    for name, flag in _FLAGS.items():
        unsettled = name in stated and name not in settings
        if unsettled and _differ(name, known.setdefault(name, stated[name]), stated[name]):
            posed = f"{stated[name]:g}" if name in ("C", *OPTIONS) else stated[name]
            clash = f"The answer is for {name} = {known[name]}, but the problem has {name} = {posed}"
            raise InputError(f"{clash}; say which with {flag}.")
    if claim.model is not None and (_PREPARING & stated.keys() or "missing" in stated):
        _check_prepared_alike(claim.model, load_problem(X, **{"loss": loss} | settings))
        settings = {key: value for key, value in settings.items() if key not in _PREPARING}
    settings = known | {key: stated[key] for key in _POSED if key in stated} | settings
    if claim.model is not None:
        problem = _as_the_model_reads(claim.model, X, y, dict(settings))
        found, notes = inferred(claim, problem, settings)
        assert problem.origin is not None
        origin = replace(problem.origin, notes=(*problem.origin.notes, *notes))
        return problem.rebuilt(**found, origin=origin) if found else problem
    is_table = isinstance(X, str | os.PathLike) or hasattr(X, "columns")
    if y is None and not is_table and loss.kind is not Kind.OUTLIERS:
        raise InputError("Give the training data as X and y, as a file, or as a Problem.")
    return load_problem(X, **settings) if y is None and is_table else Problem(X, y, **settings)


def _differ(name: str, own: Any, other: Any) -> bool:
    return as_loss(own).name != as_loss(other).name if name == "loss" else bool(own != other)


def _check_kind(claim: Claim, loss: Loss) -> None:
    """A model may be judged under another loss, if its f means the same there."""
    if claim.classes is None:
        return
    own = LOSSES.get(claim.loss or HINGE)
    kind = claim.model.kind if claim.model is not None else own and own.kind
    if kind is not loss.kind or bool(own and own.is_sphere) != loss.is_sphere:
        raise InputError(
            f"The model was trained with the {claim.loss or HINGE} loss, and cannot be audited as {loss.name}."
        )


def _check_prepared_alike(model: Model, posed: Problem) -> None:
    own, theirs = model.preparation, posed.preparation
    parts = {"scale": "scaling"}
    if own.named and theirs.named:
        parts |= {"target": "target", "feature_names": "columns"}
    if posed.origin is not None and any(column.missing.any() for column in posed.origin.examples.inputs):
        parts["missing"] = "rule for missing values"
    for part, words in parts.items():
        if getattr(own, part) != getattr(theirs, part):
            raise InputError(
                f"The model and the problem file differ in their {words}; give the options that it was trained with."
            )


def _as_the_model_reads(model: Model, X: Any, y: Any, settings: dict[str, Any]) -> Problem:
    weights = settings.pop("sample_weight", 1.0)
    if extra := sorted(settings.keys() & _PREPARING):
        raise InputError(f"The model knows how its data were prepared, so leave out --{extra[0].replace('_', '-')}.")
    weight = settings.pop("weight", model.training.get("weight"))
    reading = {key: settings.pop(key) for key in (*READING, "missing") if key in settings}
    examples = examples_for(model.preparation, X, **reading)
    rows, notes = examples.features()
    weights = weights if np.isscalar(weights) else checked_weights(weights, len(examples.dataset))
    if weight is not None and examples.dataset.matrix is None:
        column = examples.dataset.columns[examples.dataset.position(weight, "--weight")]
        weights = weights * np.nan_to_num(column.values)
    elif model.training.get("weighted") and np.isscalar(weights):
        raise InputError("The model was trained with sample weights; give the same ones as sample_weight.")
    if y is None and model.kind is not Kind.OUTLIERS:
        y, has_target = _targets(model, examples)
        weights = weights * has_target
    if isinstance(settings.get("class_weight"), dict):
        settings["class_weight"] = by_label(settings["class_weight"], model.classes, model.preparation.keep_case)
    origin, names = Origin(examples, tuple(notes)), model.preparation.feature_names
    return Problem(rows, y, sample_weight=weights * examples.weights, origin=origin, feature_names=names, **settings)


def _targets(model: Model, examples: Examples) -> tuple[Any, Array]:
    """y, and the rows that have one."""
    if examples.target is None:
        raise InputError(f"{examples.dataset.name} has no labels; audit the model on its training data.")
    if model.kind is Kind.NUMBERS:
        numbers = as_targets(examples.target)
        return np.where(numbers.missing, 0.0, numbers.values), ~numbers.missing
    codes, unknown = true_codes(model, examples.target)
    if unknown and (examples.weights[(codes == MISSING) & ~examples.target.missing] > 0).any():
        raise InputError(f"The data have the labels {brief_list(unknown, 5)}, which the model does not know.")
    return Labels(model.classes, codes.clip(0)), codes != MISSING


def _check_fitted_to(claim: Claim, problem: Problem) -> None:
    """The model's arrays must mean on these rows what they mean when it predicts."""
    assert claim.classes is not None and claim.intercepts is not None
    _check_kind(claim, problem.loss)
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
    if isinstance(own, Function) and own.function == getattr(problem.kernel, "function", None):
        return problem  # However its rows are handed to it.
    asked = {key: settings[key] for key in ("gamma", "degree", "coef0") if isinstance(settings.get(key), Real)}
    parameters = [(vars(part).get(key), value) for part in own.walk() for key, value in asked.items()]
    if not _alike(own, problem.kernel) or not all(_same(*pair) for pair in parameters):
        wanted = (
            ", ".join(f"{key}={value}" for key, value in asked.items()) if own == problem.kernel else problem.kernel
        )
        raise InputError(f"The model's kernel is {own}, and it cannot be audited under another ({wanted}).")
    return problem if claim.classes is None or own == problem.kernel else problem.rebuilt(kernel=own)


def _alike(own: Kernel, other: Kernel) -> bool:
    if type(own) is not type(other) or isinstance(own, OnObjects):
        return own is other
    return all(
        _alike(value, vars(other)[name]) if isinstance(value, Kernel) else _same(value, vars(other)[name])
        for name, value in vars(own).items()
    )


def _same(own: Any, other: Any) -> bool:
    """A parameter that the answer leaves open agrees with any."""
    if isinstance(own, Real) and isinstance(other, Real):
        return math.isclose(own, other, rel_tol=_SAME_PARAMETER)
    return own is None or own == other
