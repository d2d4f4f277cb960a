"""Time formulations and solvers on several data sets, as a table and a performance profile."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli.job import Job


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="+", help="data files, problem files or bundled problems")
    parser.add_argument("--repeat", type=shared.whole, default=3, metavar="N", help="times to solve each (default 3)")
    parser.add_argument("--table", action="append", metavar="FILE", help="write the table, as .csv, .md or .tex")
    shared.model(parser)
    shared.solving(parser, "repeat it, or say all; default clarabel and osqp", repeated=True)
    shared.table(parser)
    shared.output(parser)


def run(arguments: Namespace) -> int:
    from cvxsvm.workflows.benchmarking import benchmark

    job = Job(arguments)
    effort = job.effort() | {"time_limit": arguments.time_limit, "repeat": arguments.repeat}  # A limit for each run.
    return job.run(
        lambda: benchmark(
            list(map(job.problem, arguments.data)), shared.solvers(arguments), arguments.formulation, **effort
        )
    )
