"""Print a prediction for each row as CSV, with its id and scores, and how good they are where the truth is known."""

import sys
from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli import streams
from cvxsvm.cli.job import present


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="from `solve --save`, or a LIBSVM model file")
    shared.data(parser)
    add = parser.add_argument_group("scores").add_argument
    add(
        "--scores",
        action="store_true",
        help="add decision values, and probabilities if it was fitted with --probability",
    )
    add("--rank", metavar="CLASS", help="with the scores, list first the rows that are likeliest to be this class")
    shared.table(parser, training=False)
    shared.output(parser, pictures=False)


def run(arguments: Namespace) -> int:
    from cvxsvm.report.record import predictions_csv
    from cvxsvm.report.terminal import rendered
    from cvxsvm.workflows.predicting import predict

    own = shared.given(arguments, ("id", "scores", "rank"))
    prediction = predict(arguments.model, arguments.data, **own, **shared.reading_settings(arguments))
    if arguments.json:
        present(prediction, arguments)
    else:
        streams.write(predictions_csv(prediction).encode())
        streams.tell(rendered(prediction, sys.stderr))
    return 0
