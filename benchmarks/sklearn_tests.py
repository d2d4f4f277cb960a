"""Run scikit-learn's own SVM tests, from its installed package, against our estimators.

python -m benchmarks.sklearn_tests [pytest's options]

It prints how many of the tests that use each estimator pass, and why each of the others fails.
"""

import importlib.util
import sys
from collections import defaultdict

import pytest
import sklearn.svm

import cvxsvm
from benchmarks.timing import print_table

ESTIMATORS = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"
MODULES = "sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"


class Tally:
    """A pytest plugin. A test uses an estimator if it fits one, or asks one that is not fitted for a prediction."""

    def __init__(self):
        self.used, self.failures, self.running = defaultdict(set), {}, None

    def watch(self, name):
        estimator = getattr(cvxsvm, name)

        def noting(method):
            def noted(own, *arguments, **keywords):
                self.used[name].add(self.running)
                return method(own, *arguments, **keywords)

            return noted

        estimator._validated, estimator._settings = noting(estimator._validated), noting(estimator._settings)
        estimator._keep = noting(estimator._keep)
        setattr(sklearn.svm, name, estimator)

    def pytest_runtest_setup(self, item):
        self.running = item.nodeid.rpartition("::")[2]

    def pytest_runtest_makereport(self, call):
        if call.excinfo is not None and not call.excinfo.errisinstance(pytest.skip.Exception):
            self.failures[self.running] = " ".join(call.excinfo.exconly().split())[:200]


def main(options):
    tally = Tally()
    for name in ESTIMATORS:
        tally.watch(name)
    files = [importlib.util.find_spec(module).origin for module in MODULES]
    pytest.main([*files, "-p", "no:cacheprovider", "-p", "no:terminal", "-c", "/dev/null", *options], plugins=[tally])
    used = {name: tally.used[name] - {None} for name in ESTIMATORS}
    counts = ([name, len(tests), len(tests - tally.failures.keys())] for name, tests in used.items())
    print_table(["Estimator", "Tests that use it", "Passed"], counts)
    for test, failure in tally.failures.items():
        print(f"{test} ({', '.join(name for name in used if test in used[name])}): {failure}")


if __name__ == "__main__":
    main(sys.argv[1:])
