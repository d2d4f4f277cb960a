"""Primal against dual, bounds, solvers and losses."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from cvxsvm.errors import InputError
from cvxsvm.known_formulations import FORMULATIONS
from cvxsvm.report.plots import style
from cvxsvm.report.plots.style import COLOURS, FAINT, INK

_FLOOR = 1e-16


def dual_pair(task: Any) -> tuple[Any, Any] | None:
    """A primal run and the same solver's dual run."""
    runs = {(run.formulation, run.solver): run for run in task.main.runs if run.certificate is not None}
    duals = {name: each.dual for name, each in FORMULATIONS.items() if each.has_multipliers}
    pairs = [(run, runs.get((duals.get(name), solver))) for (name, solver), run in runs.items()]
    return next((pair for pair in pairs if pair[1] is not None), None)


def primal_dual(result: Any, ax: Any = None, *, task: int | None = None) -> Any:
    """The primal's multipliers against the dual's variables."""
    _, own, suffix = style.chosen_task(result, task)
    if (pair := dual_pair(own)) is None:
        raise InputError("This needs a primal and a dual run, as `verify` and `compare` make with a CVXPY solver.")
    ax, (primal, dual) = style.axes(ax), (run.certificate.multipliers for run in pair)
    shown = np.union1d(
        style.thinned(own.certificate.multipliers.nonzero()[0], 4000), [primal.argmin(), np.abs(primal - dual).argmax()]
    )
    line = ax.axline((0, 0), slope=1, color=FAINT, linewidth=1)
    ax.scatter(dual[shown], primal[shown], s=style.dot_size(len(shown)) + 6, color=COLOURS[0], linewidths=0, zorder=3)
    symbol = own.loss.wording(hard=False).symbol if own.loss.copies == 1 else "|β| on each side of the tube"
    unique = " (not unique)" if own.main.support and own.main.support.unique is False else ""
    title = f"Primal against dual, with {pair[0].solver}\nlargest difference {np.abs(primal - dual).max():.0e}{unique}"
    return style.finish(
        ax, title + suffix, (f"{symbol}, from the dual", f"{symbol}, from the primal"), [(line, "equal")]
    )


def bounds(result: Any, ax: Any = None, *, task: int | None = None) -> Any:
    """Each run's lower and upper bound on the optimum. Strong duality says that they meet."""
    ax, (_, own, suffix) = style.axes(ax), style.chosen_task(result, task)
    runs = [run for run in own.main.runs if np.isfinite(run.gap)]
    if not runs:
        raise InputError("No run has bounds to draw.")
    known = [
        style.certificate_of(own),
        *(run.certificate for run in runs),
        *(run.certificate for _, run in own.main.extra if result.command == "audit"),
    ]
    optimum = (max(each.lower for each in known) + min(each.upper for each in known)) / 2
    optimum, scale = (0.0, known[0].scale) if known[0].at_zero else (optimum, abs(optimum))
    lower = np.array([run.certificate.lower - optimum for run in runs]) / scale
    upper = np.array([run.certificate.upper - optimum for run in runs]) / scale
    places = np.arange(len(runs))[::-1]
    band = ax.axvspan(-result.tol, result.tol, color="#EEEEEE")
    ax.axvline(0, color=FAINT, linewidth=1)
    ax.hlines(places, lower, upper, color=INK, linewidth=1)
    ends = [
        ax.scatter(values, places, color=colour, marker=marker, s=60, zorder=3)
        for values, colour, marker in ((lower, COLOURS[0], ">"), (upper, COLOURS[1], "<"))
    ]
    reach = int(np.ceil(np.log10(max(result.tol, -lower.min(), upper.max())))) + 1
    powers = range(reach - 1, -16, -(4 if reach < -3 else 6))
    ax.set_xscale("symlog", linthresh=_FLOOR)
    ax.set(xlim=(-(10.0**reach), 10.0**reach), ylim=(-0.7, len(runs) - 0.3))
    ax.set_xticks([sign * 10.0**power for sign in (-1, 1) for power in powers if power > -14] + [0])
    ax.set_yticks(places, [f"{FORMULATIONS[run.formulation].label}, {run.solver}" for run in runs])
    entries = [(ends[0], "dual bound D"), (ends[1], "primal bound P"), (band, "tolerance")]
    return style.finish(
        ax, f"Bounds on the optimum {optimum:.8g}" + suffix, ("relative distance from the optimum", ""), entries
    )


def solvers(result: Any, ax: Any = None, *, task: int | None = None) -> Any:
    """Each run's true gap against its time. A line joins its attempts."""
    ax, (_, own, suffix) = style.axes(ax), style.chosen_task(result, task)
    runs = own.main.runs
    names, forms = list(dict.fromkeys(run.solver for run in runs)), list(dict.fromkeys(run.formulation for run in runs))
    for run in runs:
        times = np.cumsum([each.seconds for each in run.attempts] or [run.seconds])
        gaps = np.clip([each.gap for each in run.attempts] or [run.gap], _FLOOR, 1)
        colour = style.look(names.index(run.solver))["color"]
        marker = style.look(forms.index(run.formulation))["marker"]
        ax.plot(times, gaps, color=colour, marker=marker, markerfacecolor="white", linewidth=0.8)
        ax.plot(times[-1:], gaps[-1:], color=colour, marker=marker, markersize=8)
    entries = [(Line2D([], [], color=style.look(at)["color"], linewidth=5), name) for at, name in enumerate(names)]
    entries += [
        (Line2D([], [], color=INK, linestyle="", marker=style.look(at)["marker"]), name)
        for at, name in enumerate(forms)
    ]
    entries.append((ax.axhline(result.tol, color=INK, linestyle=":"), "tolerance"))
    ax.set(xscale="log", yscale="log")
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=FuncFormatter(lambda x, _: f"{x:g}"),
        minor_formatter=NullFormatter(),
    )
    ax.margins(0.15, 0.1)
    left, right = ax.get_xlim()
    widening = max(10 * left / right, 1) ** 0.5  # Within less than a decade, the ticks would crowd.
    ax.set_xlim(left / widening, right * widening)
    return style.finish(ax, "True gap against time" + suffix, ("seconds", "relative duality gap"), entries, 4)


def losses(result: Any = None, ax: Any = None) -> Any:
    """The hinge against the square loss. After ``compare(..., ridge=True)``, also where each fit puts its margins."""
    ax, margins = style.axes(ax), np.linspace(-2, 4, 301)
    curves = (("hinge loss (SVM)", np.maximum(1 - margins, 0), "-"), ("square loss (ridge)", (1 - margins) ** 2, "--"))
    entries = [
        (ax.plot(margins, loss, line, color=colour, linewidth=2)[0], name)
        for (name, loss, line), colour in zip(curves, COLOURS)
    ]
    entries.append((ax.step(margins, margins < 0, color=FAINT, linewidth=1)[0], "an error"))
    comparison = None if result is None else result.extras.get("ridge")
    for colour, (method, own) in zip(COLOURS, comparison.margins.items() if comparison else ()):
        counts, edges = np.histogram(own, np.linspace(-2, 4, 31))
        entries.append(
            (
                ax.stairs(-1.3 * counts / counts.max(initial=1), edges, color=colour, fill=True, alpha=0.45),
                f"{method}'s margins",
            )
        )
    ax.set(ylim=(-1.4 if comparison else -0.2, 6), yticks=range(7))
    return style.finish(ax, "The square loss also punishes large margins", ("margin  y·f(x)", "loss"), entries)
