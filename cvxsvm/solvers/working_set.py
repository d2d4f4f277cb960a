"""A fit under ‖w‖₁ on the columns and rows that matter, which the certificate on all of them points out."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cvxsvm import formulations
from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.cvxpy.calling import call
from cvxsvm.solvers.cvxpy.retries import attempt_of, run_of
from cvxsvm.solvers.cvxpy.rungs import PLAIN
from cvxsvm.solvers.run import Attempt, Run
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended
from cvxsvm.verifier.bounds import called_for

_FEW_COLUMNS, _FEW_ROWS = 200, 500  # Up to here, another round costs more than leaving some out saves.
_SAMPLE = 2000  # Rows for the first round, where there are over twice as many.
_LEAST_ADDED = 100  # Columns in a round, if so many ask to enter.
_NEARLY_IN = 0.75  # A column is kept while its |vⱼ| is above this. At 1 it may have a weight.
_NEAR_ITS_LOSS = 0.6  # A row stays within so many typical f of having a loss.
_ROUNDS_THAT_DROP = 10  # Afterwards the set only grows, so the rounds must end.


@dataclass(frozen=True, eq=False)
class WorkingSet:
    task: Task
    columns: Array
    rows: Array

    @classmethod
    def whole(cls, task: Task) -> WorkingSet:
        return cls(task, np.arange(_width(task)), np.arange(len(task)))

    @property
    def row_count(self) -> int:
        return len(np.unique(self.task.rows[self.rows]))

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == len(self.task) and len(self.columns) == _width(self.task)

    def design(self, weight: float = 1.0) -> formulations.Design:
        """``weight`` multiplies each row's, for a sample that stands for all the rows."""
        task = self.task
        if self.is_whole:
            return formulations.Design.of(task)
        design = formulations.Design.of(task if len(self.rows) == len(task) else task.subset(self.rows))

        def on_everything(solution: Solution) -> Solution:
            weights, own = np.bincount(self.columns, solution.weights, _width(task)), solution.multipliers
            multipliers = None if own is None else np.bincount(self.rows, own, len(task))
            return Solution(weights, solution.intercept, multipliers, solution.value, split=solution.split)

        features, way_back = design.features[:, self.columns], (on_everything, *design.way_back)
        return replace(design, features=features, costs=weight * design.costs, way_back=way_back)


def _width(task: Task) -> int:
    assert isinstance(task.gram, LinearGram)
    return int(task.gram.X.shape[1])


def with_exact_zeros(task: Task, solution: Solution, tol: float) -> Certificate:
    """A weight is 0 if its share of the objective is less than its column lacks of |vⱼ| = 1, should that certify."""
    found = certify_mended(task, solution, tol)
    if task.constraints is not None:  # There the attempts have set the zeros.
        return found
    lacking = 1 - np.abs(task.gram.combine(task.coefficients(found.multipliers)))
    weights = np.where(np.abs(solution.weights) < found.scale * lacking, 0.0, solution.weights)
    zeroed = certify_mended(task, solution.but(weights=weights, slacks=None), tol)
    return zeroed if zeroed.holds or zeroed.gap <= found.gap else found


def search(task: Task, formulation: str, solver: str, options: Options) -> tuple[WorkingSet, Run | None]:
    """The set that no other column or row asks to enter, and the run of the last round."""
    chosen, run = _start(task), None
    attempts: list[Attempt] = []
    while not options.expired:
        sampled = not attempts and len(chosen.rows) < len(task)
        design = chosen.design(len(task) / len(chosen.rows) if sampled else 1.0)
        options.tell(f"{formulation} with {solver} on {len(chosen.columns):,} columns and {chosen.row_count:,} rows")
        build = partial(formulations.BY_NAME[formulation], design)
        reply = call(build, solver, PLAIN.settings(solver, options), options)
        if reply.solution is None:
            return WorkingSet.whole(task), run
        certificate = with_exact_zeros(task, reply.solution, options.tol)
        attempts.append(attempt_of(reply, f"{len(chosen.columns):,} columns", certificate, rows=chosen.row_count))
        last = run_of(reply, formulation, solver, certificate, rows=chosen.row_count)
        best = last if run is None or certificate.holds or last.gap <= run.gap else run
        run = replace(best, tightened=False).after(attempts)
        wider, complete = _next(chosen, reply.solution, certificate, dropping=len(attempts) < _ROUNDS_THAT_DROP)
        if certificate.holds or (complete and not sampled):
            break
        chosen = wider
    return chosen, run


def _rows_can_go(task: Task) -> bool:
    """Whether a row may have no loss, and so no effect, and nothing else counts the rows."""
    low, high = task.box
    return bool(((low == 0) | (high == 0)).all()) and not task.loss.has_totals


def _start(task: Task) -> WorkingSet:
    """The columns that pull hardest at w = 0, and a sample of the rows. A hard margin may need any column."""
    chosen = WorkingSet.whole(task)
    if task.constraints is not None:
        return chosen
    if len(chosen.columns) > _FEW_COLUMNS and not task.hard:
        slopes = task.sums.balanced(called_for(task, task.targets - task.targets.mean()), *task.box)
        chosen = replace(chosen, columns=np.sort(np.argsort(-np.abs(task.gram.combine(slopes)))[:_LEAST_ADDED]))
    if len(task) > 2 * _SAMPLE and _rows_can_go(task):
        chosen = replace(chosen, rows=np.sort(np.random.default_rng(0).choice(len(task), _SAMPLE, replace=False)))
    return chosen


def _next(chosen: WorkingSet, solution: Solution, found: Certificate, *, dropping: bool) -> tuple[WorkingSet, bool]:
    """The next set, and whether nothing asked to enter."""
    task, columns, rows = chosen.task, chosen.columns, chosen.rows
    assert solution.multipliers is not None
    pulls = np.abs(task.gram.combine(task.coefficients(solution.multipliers)))
    entering = np.setdiff1d(np.flatnonzero(pulls > _NEARLY_IN), columns)
    if dropping and len(columns) < len(pulls) and (pulls[columns] > _NEARLY_IN).any():
        columns = columns[pulls[columns] > _NEARLY_IN]
    columns = np.union1d(columns, entering[np.argsort(-pulls[entering])[: max(_LEAST_ADDED, len(columns))]])

    beyond = -task.signs * found.residuals(task) / found.unit  # How far each row is from having a loss.
    missed = np.setdiff1d(np.flatnonzero(beyond < 0), rows)
    if _rows_can_go(task) and len(near := np.flatnonzero(beyond < _NEAR_ITS_LOSS)):
        rows = near if dropping and len(task) > _FEW_ROWS else np.union1d(rows, near)
    return WorkingSet(task, columns, rows), not (pulls[entering] > 1).any() and not len(missed)
