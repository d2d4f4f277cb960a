"""Sweep over C, or over nu if the loss has no C, with every point certified."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli.job import Job


def declare(parser: ArgumentParser) -> None:
    shared.data(parser)
    parser.add_argument(
        "-C",
        "--Cs",
        dest="Cs",
        type=shared.numbers,
        action="extend",
        help="the values, such as 0.1,1,10 (default: 21 that suit the data)",
    )
    shared.model(parser, sweep=True)
    shared.solving(parser, None)
    shared.table(parser)
    shared.output(parser)
    shared.cluster(parser)


def run(arguments: Namespace) -> int:
    from cvxsvm.workflows.paths import path

    job = Job(arguments)
    return job.run(lambda: path(job.problem(), arguments.Cs, nus=arguments.nus, **job.effort()))
