"""Say how far from optimal a model trained elsewhere is, and why."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli.job import Job


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a LIBSVM or cvxsvm model, or a JSON file of weights and intercept, or multipliers",
    )
    shared.data(parser)
    shared.model(parser)
    shared.solving(parser, None)
    shared.exact(parser, 'mark numbers such as "2/3" as exactly right or wrong')
    shared.table(parser)
    shared.output(parser)
    shared.rows(parser)


def run(arguments: Namespace) -> int:
    from cvxsvm.auditing.audit import audit

    job = Job(arguments)
    return job.run(lambda: audit(arguments.model, arguments.data, **shared.problem_settings(arguments), **job.effort()))
