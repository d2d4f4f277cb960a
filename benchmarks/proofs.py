"""What an exact answer costs, from the command line."""

import subprocess
import sys
from pathlib import Path

from benchmarks.data import data_file
from benchmarks.timing import print_table, timed

_CASES = [
    "a9a",
    "a9a --loss squared-hinge",
    "w8a",
    "spambase",
    "spambase --scale standard",
    "heart_scale --kernel poly",
    "a1a --kernel poly",
    "a1a --kernel rbf",
    "a1a --kernel laplacian",
    "german.numer --kernel rbf --gamma 1 -C 10",
]


def _row(case):
    name, *options = case.split()
    command = [Path(sys.executable).with_name("cvxsvm"), "solve", data_file(name), *options]
    plain, exact = (
        timed(lambda words=words: subprocess.run(words, check=True, capture_output=True), 5, 3)[0]
        for words in (command, [*command, "--exact"])
    )
    return [f"`{case}`", f"{plain:.1f}", f"{exact:.1f}", f"{exact / plain:.1f}"]


def exact():
    print_table(["Case", "`solve`, seconds", "With `--exact`", "Times as long"], map(_row, _CASES))
