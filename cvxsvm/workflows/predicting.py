"""``predict``, and saving and loading the models that it uses."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.dataset import MISSING, Column, Dataset
from cvxsvm.data.examples import Examples, as_targets
from cvxsvm.data.kernels import Precomputed
from cvxsvm.data.labels import Kind, brief_list
from cvxsvm.data.matching import for_prediction
from cvxsvm.data.matrices import as_matrix
from cvxsvm.data.objects import OnObjects
from cvxsvm.data.preparation import Preparation
from cvxsvm.data.spellings import text_key
from cvxsvm.errors import InputError
from cvxsvm.files import libsvm_models, models
from cvxsvm.files.catalogue import find_problem_file
from cvxsvm.files.problems import dataset_of
from cvxsvm.files.reading import READING, Reading
from cvxsvm.files.streams import FileName, check_destination
from cvxsvm.model import Model, wrong_width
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
    metrics: dict[str, Any] = field(default_factory=dict)  # By the names of scikit-learn's scorers.
    tuned: str | None = None  # The one that chose the model.
    id: str | None = None  # The name of the column of ``ids``.
    ids: Array | None = None
    decisions: Array | None = None  # As from decision_function, where scores were asked for.
    probabilities: Array | None = None  # Likewise, with a column for each class.
    order: Array | None = None  # The rows, from the likeliest to be the class that was ranked.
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


def examples_for(
    preparation: Preparation,
    data: Any,
    missing: str | None = None,
    *,
    classes: Any = (),
    precomputed: bool = False,
    id: str | int | None = None,
    **reading: Any,
) -> Examples:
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
        raise wrong_width(dataset.name, dataset.matrix.shape[1], preparation.width, precomputed=precomputed)
    if precomputed and dataset.matrix is None and not preparation.named:
        count = len(dataset.columns) - dataset.row_labels
        if count not in (
            preparation.width,
            preparation.width + 1,
            len(preparation.layout),
            len(preparation.layout) - 1,
        ):
            raise wrong_width(dataset.name, count, preparation.width, precomputed=True)
    return for_prediction(dataset, preparation, missing, classes=np.asarray(classes).tolist(), id=id)


def predict(
    model: Any,
    data: Any,
    *,
    missing: str | None = None,
    id: str | int | None = None,
    scores: bool = False,
    rank: Any = None,
    **reading: Any,
) -> Prediction:
    """Predict for the rows of a file, a data frame or an array, and score them where they hold the truth.

    ``scores`` adds the decision values and any probabilities. ``rank`` names a class to put the rows in order by.
    """
    model = as_model(model)
    if isinstance(model.kernel, OnObjects):
        data = model.kernel.against(data)
    known: dict[str, Any] = {"classes": model.classes, "precomputed": isinstance(model.kernel, Precomputed)}
    examples = examples_for(model.preparation, data, missing, id=id, **known, **reading)
    prediction = predict_examples(model, examples, scores=scores or rank is not None)
    return prediction if rank is None else _ranked(prediction, model, rank)


def predict_examples(model: Model, examples: Examples, *, scores: bool = False) -> Prediction:
    X, notes = replace(examples, preparation=model.preparation).features()
    if X.shape[1] > model.preparation.width and isinstance(model.kernel, Precomputed):
        raise wrong_width(examples.dataset.name, X.shape[1], model.preparation.width, precomputed=True)
    if (verdict := model.training.get("verdict", "verified")) != "verified":
        notes.append(f"The verdict on this model's fit was {verdict}.")
    numbers, target = model.kind is Kind.NUMBERS, examples.target
    if scores and model.sigmoids is None and model.kind is Kind.CLASSES:
        notes.append("For probabilities too, fit the model with --probability.")
    prediction = Prediction(
        name=examples.dataset.name,
        predicts=model.kind,
        classes=model.classes,
        left_out=examples.weights == 0,
        tuned=model.training.get("scoring"),
        id=None if examples.ids is None else examples.ids.name,
        ids=None if examples.ids is None else examples.ids.as_written(),
        notes=tuple(notes),
        **_answers(model, X, scores=not numbers and (scores or target is not None)),
    )
    if target is not None:
        prediction = (_with_errors if numbers else _with_accuracy)(prediction, model, target)
    return prediction if scores else replace(prediction, decisions=None, probabilities=None)


def _answers(model: Model, X: Matrix, *, scores: bool) -> dict[str, Any]:
    if not scores:
        return {"values": model.predictions(X) if model.kind is Kind.NUMBERS else model.codes(X)}
    pieces = [_scored_answers(model, model.decisions(rows)) for rows in model.batches(X)]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _scored_answers(model: Model, decisions: Array) -> dict[str, Array]:
    found = {"values": model.winners(decisions), "decisions": model.class_scores(decisions)}
    return found if model.sigmoids is None else found | {"probabilities": model.probabilities(decisions)}


def _ranked(prediction: Prediction, model: Model, label: Any) -> Prediction:
    classes = model.classes.tolist()
    if prediction.decisions is None:
        raise InputError("A regression has no class to rank by.")
    at = model.preparation.known(classes).find(text_key(label) if isinstance(label, float) else str(label).strip())
    if at is None:
        raise InputError(f"There is no class {label!r} to rank by; the classes are {brief_list(classes)}.")
    decisions = prediction.decisions[:, at] if prediction.decisions.ndim == 2 else (2 * at - 1) * prediction.decisions
    # Far from the boundary the probabilities are all equal, and the decisions still tell the rows apart.
    chances = decisions if prediction.probabilities is None else prediction.probabilities[:, at]
    return replace(prediction, order=np.lexsort((-decisions, -chances, prediction.left_out)))


def _noted(prediction: Prediction, note: str) -> Prediction:
    return replace(prediction, notes=(*prediction.notes, note))


def _with_accuracy(prediction: Prediction, model: Model, target: Column) -> Prediction:
    found = _among_classes(model, target)
    unknown = list((found.categories or ())[len(model.classes) :])
    if unknown and model.kind is Kind.OUTLIERS:
        return _noted(prediction, "The labels are not scored, as they are not −1 for an outlier and 1 for the others.")
    if unknown:
        note = f"The labels {brief_list(unknown, 5)} are not among the model's classes, and count as errors."
        prediction = _noted(prediction, note)
    scored = ~prediction.left_out & ~found.missing
    if not scored.any():
        return replace(prediction, correct=0)
    from cvxsvm.workflows import metrics

    assert prediction.decisions is not None
    truth, predicted, chances = found.values[scored], prediction.values[scored], prediction.probabilities
    own = prediction.decisions[scored], None if chances is None else chances[scored]
    measured = metrics.of_classes(model, truth, predicted, *own)
    return replace(prediction, correct=int((truth == predicted).sum()), labelled=len(truth), metrics=measured)


def _with_errors(prediction: Prediction, model: Model, target: Column) -> Prediction:
    try:
        truth = as_targets(target).values
    except InputError as error:  # The predictions do not depend on it.
        return _noted(prediction, f"The predictions are not scored. {error}")
    scored = ~prediction.left_out & np.isfinite(truth)
    if not scored.any():
        return prediction
    from cvxsvm.workflows import metrics

    measured = metrics.of_numbers(model, truth[scored], prediction.values[scored])
    return replace(prediction, labelled=int(scored.sum()), metrics=measured)


def _among_classes(model: Model, target: Column) -> Column:
    labels = model.classes.tolist()
    return target.found_among(model.preparation.known(labels), tuple(map(str, labels)))


def true_codes(model: Model, target: Column) -> tuple[Array, list[str]]:
    """Each row's position among the model's classes (MISSING if none), and the labels that are not among them."""
    found, count = _among_classes(model, target), len(model.classes)
    return np.where(found.values < count, found.values, MISSING), list((found.categories or ())[count:])
