"""Which pictures suit a result, and all of them on one sheet."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cvxsvm.errors import InputError
from cvxsvm.files.streams import FileName, replacing
from cvxsvm.report.plots import duality, geometry, style, sweeps
from cvxsvm.report.plots.slackness import multipliers
from cvxsvm.report.plots.witness import classes_meet, witness

_FORMATS = ("png", "svg", "pdf")


def pictures(result: Any) -> list[Callable[[Any], Any]]:
    """Functions that each draw one picture on given axes."""
    if result.kind == "path":
        return [partial(sweeps.path, result, show=show) for show in sweeps.shown_for(result.problem.loss)]
    if result.kind == "benchmark":
        return [partial(sweeps.profile, result)]
    if result.kind == "tuning":
        return [partial(sweeps.tuning, result), *pictures(result.fit)]
    _, task, _ = style.chosen_task(result, None)
    bounded = result.has_model and any(np.isfinite(run.gap) for run in task.main.runs)
    wanted: dict[Any, Any] = {
        geometry.boundary: result.has_model,
        multipliers: result.has_model and task.certificate.multipliers.any(),
        duality.bounds: bounded and result.command != "solve",
        duality.primal_dual: bounded and not task.own and duality.dual_pair(task) is not None,
        duality.solvers: bounded and result.command == "compare",
        duality.losses: "ridge" in result.extras,
        witness: any(map(classes_meet, result.tasks)),
    }
    return [partial(draw, result) for draw, suits in wanted.items() if suits]


def figure(result: Any) -> Figure:
    """Every picture that suits ``result``."""
    drawers = pictures(result)
    columns = max(1, min(len(drawers), 2 if len(drawers) <= 4 else 3)) + (len(drawers) == 3)
    rows = max(1, math.ceil(len(drawers) / columns))
    sheet = Figure(figsize=(style.SIZE[0] * columns, style.SIZE[1] * rows), layout="constrained")
    for number, draw in enumerate(drawers):
        draw(sheet.add_subplot(rows, columns, number + 1))
    if not drawers:
        sheet.text(0.5, 0.5, "There is no solution to draw.", ha="center")
    return sheet


def check_format(path: FileName) -> str:
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in _FORMATS:
        raise InputError(f"A plot's file must end in .png, .svg or .pdf, and {str(path)!r} does not.")
    return suffix


def save_figure(result: Any, path: FileName) -> None:
    kind, sheet = check_format(path), figure(result)
    with replacing(path) as stream:
        sheet.savefig(stream, format=kind, dpi=120)
