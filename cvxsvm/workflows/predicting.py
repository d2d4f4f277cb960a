"""``predict``, and saving and loading the models that it uses."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.dataset import MISSING, Column, Dataset
from cvxsvm.data.examples import Examples, as_targets, for_prediction
from cvxsvm.data.kernels import Precomputed
from cvxsvm.data.labels import Kind, brief_list
from cvxsvm.data.matrices import as_matrix
from cvxsvm.data.preparation import Preparation
from cvxsvm.errors import InputError
from cvxsvm.files import libsvm_models, models
from cvxsvm.files.catalogue import find_problem_file
from cvxsvm.files.problems import dataset_of
from cvxsvm.files.reading import READING, Reading
from cvxsvm.files.streams import FileName, check_destination
from cvxsvm.model import Model
from cvxsvm.workflows.displayed import Displayed

_REMEMBERED = ("na", "not_na", "keep_case", "index_base", "numbered", "notation", "version")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Displayed):
    name: str
    predicts: Kind
    classes: Array
    values: Array  # For each row, a position in ``classes``, or else a number.
    left_out: Array  # The rows that --missing drop gives no prediction.
    labelled: int = 0  # Rows with both a prediction and the truth.
    correct: int | None = None
    metrics: dict[str, float] = field(default_factory=dict)  # By the names of scikit-learn's scorers.
    notes: tuple[str, ...] = ()

    @property
    def predictions(self) -> Array:
        """A label for each row, or None if it was left out. For a regression, a number or NaN."""
        if self.predicts is Kind.NUMBERS:
            return np.where(self.left_out, np.nan, self.values)
        labels = self.classes[self.values]
        return np.where(self.left_out, None, labels) if self.left_out.any() else labels  # type: ignore[call-overload]

    labels = predictions

    @property
    def accuracy(self) -> float | None:
        return self.metrics.get("accuracy")


def model_of(source: Any) -> Model | None:
    """The model that a result or a fitted cvxsvm estimator holds."""
    model = source if isinstance(source, Model) else getattr(source, "model", None) or getattr(source, "model_", None)
    return model if isinstance(model, Model) else None


def as_model(source: Any) -> Model:
    """The model of a file, a result or a fitted cvxsvm estimator."""
    if isinstance(source, str | os.PathLike):
        return models.load_model(source)
    if (model := model_of(source)) is None:
        raise InputError(f"Expected a model, its file, a result or a fitted estimator, not a {type(source).__name__}.")
    return model


def _protect_inputs(source: Any, *paths: FileName) -> None:
    origin = getattr(getattr(source, "problem", None), "origin", None)
    inputs = [source] if isinstance(source, str | os.PathLike) else origin.paths if origin else []
    for path in paths:
        check_destination(path, inputs)


def save_model(source: Any, path: FileName) -> None:
    """Write the model of a result or a fitted estimator. The file is replaced whole or not at all."""
    _protect_inputs(source, path)
    models.save_model(as_model(source), path)


def export_libsvm(source: Any, path: FileName) -> list[str]:
    """Write a model in LIBSVM's format. Returns notes on using it."""
    _protect_inputs(source, path, libsvm_models.range_file(path))
    return libsvm_models.export_libsvm(as_model(source), path)


def examples_for(preparation: Preparation, data: Any, missing: str | None = None, **reading: Any) -> Examples:
    """``data`` read the way that the training data were."""
    if isinstance(data, str | os.PathLike) or hasattr(data, "columns"):
        names = [each.name for each in preparation.inputs or ()] if preparation.named else []
        settings: dict[str, Any] = {key: getattr(preparation, key) for key in _REMEMBERED} | {"names": names}
        settings["width"] = len(preparation.inputs or ())
        file = find_problem_file(data)
        if file is not None and file.data_file:  # It says how its own file is written.
            settings |= {key: value for key, value in file.settings.items() if key in READING and key != "keep_case"}
        settings |= {key: value for key, value in reading.items() if value is not None}
        dataset = dataset_of(data, file, Reading(**settings))
    else:
        dataset = Dataset("X", (), as_matrix(data), False)
    if dataset.matrix is not None and dataset.index_base is None and dataset.matrix.shape[1] != preparation.width:
        raise InputError(
            f"The model takes {preparation.width:,} columns, but {dataset.name} has {dataset.matrix.shape[1]:,}."
        )
    return for_prediction(dataset, preparation, missing)


def predict(model: Any, data: Any, *, missing: str | None = None, **reading: Any) -> Prediction:
    """Predict for the rows of a file, a data frame or an array, and score them where they hold the truth."""
    model = as_model(model)
    return predict_examples(model, examples_for(model.preparation, data, missing, **reading))


def predict_examples(model: Model, examples: Examples) -> Prediction:
    X, notes = replace(examples, preparation=model.preparation).features()
    if X.shape[1] > model.preparation.width and isinstance(model.kernel, Precomputed):
        raise InputError(f"The model takes kernel values against {model.preparation.width:,} training rows.")
    if (verdict := model.training.get("verdict", "verified")) != "verified":
        notes.append(f"The verdict on this model's fit was {verdict}.")
    numbers = model.kind is Kind.NUMBERS
    prediction = Prediction(
        name=examples.dataset.name,
        predicts=model.kind,
        classes=model.classes,
        values=model.predictions(X) if numbers else model.codes(X),
        left_out=examples.weights == 0,
        notes=tuple(notes),
    )
    if examples.target is None:
        return prediction
    return (
        _with_errors(prediction, model, examples.target)
        if numbers
        else _with_accuracy(prediction, model, examples.target)
    )


def _noted(prediction: Prediction, note: str) -> Prediction:
    return replace(prediction, notes=(*prediction.notes, note))


def _with_accuracy(prediction: Prediction, model: Model, target: Column) -> Prediction:
    truth, unknown = true_codes(model, target)
    if unknown and model.kind is Kind.OUTLIERS:
        return _noted(prediction, "The labels are not scored, as they are not −1 for an outlier and 1 for the others.")
    if unknown:
        note = f"The labels {brief_list(unknown, 5)} are not among the model's classes, and count as errors."
        prediction = _noted(prediction, note)
    scored = ~prediction.left_out & ((truth != MISSING) | ~target.missing)
    correct, labelled = int((prediction.values == truth)[scored].sum()), int(scored.sum())
    metrics = {"accuracy": correct / labelled} if labelled else {}
    return replace(prediction, correct=correct, labelled=labelled, metrics=metrics)


def _with_errors(prediction: Prediction, model: Model, target: Column) -> Prediction:
    try:
        truth = as_targets(target).values
    except InputError as error:  # The predictions do not depend on it.
        return _noted(prediction, f"The predictions are not scored. {error}")
    scored = ~prediction.left_out & np.isfinite(truth)
    if not scored.any():
        return prediction
    from sklearn import metrics

    pair = truth[scored], prediction.values[scored]
    scores = {"r2": metrics.r2_score(*pair)} if np.ptp(truth[scored]) > 0 else {}  # It divides by their variance.
    scores["neg_root_mean_squared_error"] = -metrics.root_mean_squared_error(*pair)
    scores["neg_mean_absolute_error"] = -metrics.mean_absolute_error(*pair)
    if isinstance(quantile := model.training.get("quantile"), float):
        scores["neg_mean_pinball_loss"] = -metrics.mean_pinball_loss(*pair, alpha=quantile)
        scores["share_below"] = float(np.mean(pair[0] <= pair[1]))
    return replace(prediction, labelled=int(scored.sum()), metrics=scores)


def true_codes(model: Model, target: Column) -> tuple[Array, list[str]]:
    """Each row's position among the model's classes (MISSING if none), and the labels that are not among them."""
    labels = model.classes.tolist()
    found = target.found_among(model.preparation.known(labels), tuple(map(str, labels)))
    assert found.categories is not None
    return np.where(found.values < len(labels), found.values, MISSING), list(found.categories[len(labels) :])
