"""The witness against separability."""

from typing import Any

import numpy as np

from cvxsvm.data.kernels import Linear, Precomputed
from cvxsvm.data.matrices import dense, used_columns
from cvxsvm.errors import InputError
from cvxsvm.multiclass import REST
from cvxsvm.report.plots import rows_drawn, style
from cvxsvm.report.plots.style import INK, short


def classes_meet(task: Any) -> bool:
    """Without an intercept, classes that do not meet may still have no separator."""
    return task.separable is False and not task.separability.through_origin


def witness(result: Any, ax: Any = None, *, task: int | None = None) -> Any:
    """Why the data are not separable: an average of one class is also an average of the other."""
    overlapping = [number for number, each in enumerate(result.tasks) if classes_meet(each)]
    if not overlapping or task not in (None, *overlapping):
        raise InputError("There is no witness to draw: the classes were not shown to share a point.")
    ax, problem = style.axes(ax), result.problem
    number, own, suffix = style.chosen_task(result, overlapping[0] if task is None else task)
    found = own.separability
    rows = np.union1d(style.thinned(own.rows, 600), found.rows)
    codes, at = (own.signs[np.searchsorted(own.rows, rows)] > 0).astype(int), np.searchsorted(rows, found.rows)
    # A linear map keeps averages, so the two still coincide in the picture.
    plain = isinstance(problem.kernel, Linear) or (len(at) == 2 and not isinstance(problem.kernel, Precomputed))
    if plain and problem.X.shape[1] <= 2:
        points, names = dense(problem.X[rows]), rows_drawn.axis_names(problem)[: problem.X.shape[1]]
    else:
        features = problem.X[rows] if plain else used_columns(problem.gram.subset(rows).features().matrix)[0]
        points = rows_drawn.directions(features, 2)
        names = [f"{order} principal direction{' in feature space' * (not plain)}" for order in ("first", "second")]
    if points.shape[1] == 1:
        points, names = np.column_stack([points, 2.0 * codes - 1]), [names[0], "class"]
        ax.set(yticks=[], ylim=(-2, 2))
    labels = ["the rest" if code == REST else short(problem.classes[code]) for code in problem.pairs[number]]
    entries, common = rows_drawn.dots(ax, points, codes, labels, alpha=0.35), found.shares @ points[at] / 2
    heaviest = np.argsort(-found.shares)[:60]
    for row, share in zip(at[heaviest], found.shares[heaviest]):
        look = style.look(codes[row])
        ax.plot(*np.column_stack([points[row], common]), color=look["color"], linewidth=0.5 + 2 * share, zorder=3)
        ax.scatter(*points[row], s=40 + 90 * share, edgecolors=INK, zorder=4, **look)
        if len(at) <= 4 and (len(at) > 2 or names[1] == "class"):
            ax.annotate(
                f"{share:.2g} × row {rows[row]}",
                points[row],
                xytext=(0, 9 if points[row, 1] >= common[1] else -15),
                textcoords="offset points",
                ha="center",
                fontsize=8,
                zorder=6,
            )
    star = ax.scatter(*common, s=110, marker="*", color=INK, edgecolors="white", linewidths=0.5, zorder=5)
    ax.margins(0.12)
    meaning = f"rows {found.rows[0]} and {found.rows[1]}" if len(at) == 2 else "an average of each class"
    return style.finish(ax, "Not separable: the classes share a point" + suffix, names, [*entries, (star, meaning)])
