"""One task's way through the CVXPY solvers: whole if it is small enough, and otherwise or at last reduced."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

from cvxsvm.data.gram import LinearGram
from cvxsvm.known_formulations import FORMULATIONS, main_dual
from cvxsvm.options import Options
from cvxsvm.rewrites.reduction import Reduction
from cvxsvm.solvers.cvxpy.retries import Search
from cvxsvm.solvers.cvxpy.stage import FEW_ROWS, Stage
from cvxsvm.solvers.guess import Guess
from cvxsvm.solvers.run import Run
from cvxsvm.task import Task

# What a run may spend on the whole task before it is reduced, in entries read: a second or two. Counting work and not
# time keeps the route the same on every machine.
_WORK, _WORK_BESIDE = 2e9, 4e8
_ALWAYS_WHOLE = 300  # A task of a larger problem. It takes a solver only a moment, and a reduction gains little.


@dataclass(eq=False, kw_only=True)
class Route:
    task: Task
    guess: Guess
    options: Options
    small: bool  # Whether the problem is small enough to hand over whole.
    from_defaults: bool = False  # Whether each run begins as a user's own call to CVXPY would.
    uncentred: Task | None = None
    beside: bool = False  # Whether the task is only shown beside the one that was asked for.
    runs: dict[tuple[str, str], Run] = field(default_factory=dict)  # By formulation and solver.

    @property
    def may_reduce(self) -> bool:
        """Under a kernel, the user's constraints are written in terms of all the rows."""
        task = self.task
        return self.options.reduce is not False and (task.constraints is None or isinstance(task.gram, LinearGram))

    @property
    def starts_whole(self) -> bool:
        fits = self.small or self.task.row_count <= _ALWAYS_WHOLE
        return not self.may_reduce or (fits and self.options.reduce is None)

    @property
    def work(self) -> float:
        return _WORK_BESIDE if self.beside else _WORK

    @cached_property
    def whole(self) -> Stage:
        return Stage(self.task, uncentred=self.uncentred)

    @cached_property
    def guided(self) -> Stage:
        guess = self.guess.consult()
        reduction = Reduction.around(self.task, guess) if self.may_reduce else None
        return Stage(self.task, guess, reduction if reduction and len(reduction) < len(self.task) else None)

    def run(self, formulation: str, solver: str) -> Run:
        """The best of the attempts. Each starts cold, and none uses another solver."""
        if (formulation, solver) not in self.runs:
            self.runs[formulation, solver] = self._searched(formulation, solver)
        return self.runs[formulation, solver]

    def _searched(self, formulation: str, solver: str) -> Run:
        search = Search(formulation, solver, self.options, from_defaults=self.from_defaults)
        borrows = not FORMULATIONS[formulation].has_multipliers
        if self.starts_whole:
            lender = None
            if borrows:  # The hinge problem has no λ, so its lower bound is this solver's dual's.
                dual = self.run(main_dual(hard=False).name, solver).certificate
                lender = dual if dual is not None and math.isfinite(dual.gap) else self.guess.consult()
            bounded = self.may_reduce and self.task.row_count > FEW_ROWS
            if search.on_whole(self.whole, lender, self.work if bounded else math.inf) or self.options.expired:
                return search.best(len(self.whole))
        search.with_guess(self.guided, self.guided.guess if borrows else None)
        return search.best(len(self.guided))

    def status(self, formulation: str, solver: str, witness: Task) -> Run:
        """What the solver says of a problem that has no optimum. Unless it goes whole, the witness's rows show that."""
        stage = self.whole if self.starts_whole else Stage(witness)
        search = Search(formulation, solver, self.options, from_defaults=self.from_defaults)
        return replace(search.once(stage, self.work), solvable=False)
