"""The runs of one margin: what each solver claimed, what it took, and how far primal and dual are apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cvxsvm.known_formulations import FORMULATIONS, OWN_DUAL, Formulation
from cvxsvm.report.page import Mark, Section, count, figure, seconds, small
from cvxsvm.solvers.run import Attempt, Run
from cvxsvm.workflows.results import Evidence

if TYPE_CHECKING:
    from cvxsvm.workflows.programs import ProgramResult

    AnyEvidence = Evidence | ProgramResult

_NO_OPTIMUM = ("infeasible", "unbounded")
_ATTEMPTS_SHOWN = 6


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What the notes need to know of the job."""

    rows: int  # Of the task.
    C: float
    from_defaults: bool


def _formulation(run: Run) -> Formulation:
    return FORMULATIONS.get(run.formulation, OWN_DUAL)


def label(run: Run) -> str:
    return _formulation(run).label


def sections(title: str, evidence: AnyEvidence, setting: Setting, notes: Sequence[str] = ()) -> list[Section]:
    """A comparison shows each solver's first attempt apart, and then what it took to reach the tolerance."""
    runs = evidence.runs
    notes = [*notes, *_rescaling(runs, setting.C), *_guidance(evidence, setting.rows), *_messages(runs)]
    first = [run for run in runs if run.attempts]
    if not (setting.from_defaults and first and all(run.solvable for run in runs)):
        headers = ("Problem", "Solver", "It says", "Value", "True gap", "Rows", "Seconds", "Verdict")
        return [Section(title, headers if runs else (), list(map(_plain, runs)), [*notes, *_retries(runs)])]
    own = any("defaults" not in run.attempts[0].settings for run in first)
    at_first = Section(
        f"{title}: as written, at CVXPY's defaults for each solver{' but for your options' if own else ''}",
        ("Problem", "Solver", "It says", "Value", "True gap", "Iterations", "Compile s", "Solve s"),
        [_first(run, run.attempts[0]) for run in first],
    )
    headers = ("Problem", "Solver", "Tries", "Last settings", "True gap", "Rows", "Seconds", "Verdict")
    return [at_first, Section(f"{title}: what it took to reach the tolerance", headers, list(map(_final, runs)), notes)]


def _plain(run: Run) -> tuple[str, ...]:
    verdict = run.verdict if run.solvable else "as it should" if run.status.startswith(_NO_OPTIMUM) else "not believed"
    figures = figure(run.value), small(run.gap), f"{run.rows:,}", seconds(run.seconds)
    return label(run), run.solver, run.status, *figures, Mark(verdict)


def _first(run: Run, attempt: Attempt) -> tuple[str, ...]:
    iterations = "–" if attempt.iterations is None else f"{attempt.iterations:,}"
    times = seconds(attempt.compile_seconds), seconds(attempt.solve_seconds)
    return label(run), run.solver, attempt.status, figure(attempt.value), small(attempt.gap), iterations, *times


def _final(run: Run) -> tuple[str, ...]:
    tries = (str(len(run.attempts)), run.attempts[-1].settings) if run.attempts else ("–", "–")
    return label(run), run.solver, *tries, small(run.gap), f"{run.rows:,}", seconds(run.seconds), Mark(run.verdict)


def _rescaling(runs: Sequence[Run], C: float) -> list[str]:
    run = next((run for run in runs if not _formulation(run).has_multipliers and run.value), None)
    if run is None or run.value is None or C == 1:
        return []
    return [f"The hinge problem's own value is {figure(run.value / C)}. It is shown times C, on the others' scale."]


def _guidance(evidence: AnyEvidence, total_rows: int) -> list[str]:
    """Where the native engine had a hand in a solver's run."""
    guided = [run for run in evidence.runs if run.guided]
    if not guided or not isinstance(evidence, Evidence):
        return []
    took = f" ({seconds(evidence.guess.seconds)} s)" if evidence.guess else ""
    seen = max(run.attempts[-1].rows for run in guided)
    if last_resort := [f"{label(run)} with {run.solver}" for run in guided if not run.attempts[0].guided]:
        why = f"On its own, {', '.join(last_resort)} missed the tolerance. As a last resort, the"
    else:
        why = "The"
    if seen == total_rows:
        return [f"{why} native engine's answer{took} set the scaling, so the times are not comparable."]
    return [
        f"{why} problem was reduced: the native engine{took} chose {seen:,} of the {total_rows:,} rows for the solver, "
        "so the times are not comparable. Each gap is certified on all rows. --no-reduce hands over every row."
    ]


def _messages(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(f"{run.solver} says: {run.message}" for run in runs if run.message))


def _retries(runs: Sequence[Run]) -> list[str]:
    notes = []
    for run in runs:
        if len(run.attempts) > 1 and not run.message:
            shown = run.attempts[:_ATTEMPTS_SHOWN]
            tried = "; ".join(f"{each.settings}: {each.status}, gap {small(each.gap)}" for each in shown)
            tried += f"; and {len(run.attempts) - len(shown)} more" if len(run.attempts) > len(shown) else ""
            notes.append(f"The {label(run)} with {run.solver} took {count(len(run.attempts), 'attempt')} ({tried}).")
    return notes


def strong_duality(evidences: Sequence[AnyEvidence]) -> Section | None:
    """Each primal's value beside its solver's dual's, and the verifier's own two."""
    main, *beside = evidences
    rows = _pairs(main, "")
    if (certificate := main.certificate) is not None and certificate.bounded:
        bounds = certificate.upper, certificate.lower
        rows.append(("recomputed: P and D", *_side_by_side(*(bounds[::-1] if main.maximises else bounds))))
    if (optimum := getattr(getattr(main, "exact", None), "objective", None)) is not None:
        rows.append(("exactly: P and D", figure(optimum), figure(optimum), "0"))
    rows += [row for evidence in beside for row in _pairs(evidence, " (C = inf)")]
    note = (
        f"P is the primal objective at {'w and b' if isinstance(main, Evidence) else 'the point'}, and D is the dual "
        f"objective at the multipliers. D {'≥' if main.maximises else '≤'} P always, and at "
        "the optimum they are equal. A solver's own two values may cross within its tolerance."
    )
    return Section("Strong duality", ("", "Primal value", "Dual value", "Difference"), rows, [note]) if rows else None


def _pairs(evidence: AnyEvidence, suffix: str) -> list[tuple[str, ...]]:
    values, rows = {(run.formulation, run.solver): run.value for run in evidence.runs}, []
    for run in evidence.runs:
        dual = values.get((_formulation(run).dual or "", run.solver))
        if run.value is not None and dual is not None:
            rows.append((f"{label(run)}, {run.solver}{suffix}", *_side_by_side(run.value, dual)))
    return rows


def _side_by_side(primal: float, dual: float) -> tuple[str, ...]:
    return figure(primal), figure(dual), small(primal - dual)
