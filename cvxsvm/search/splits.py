"""Which rows each fold trains on, and which it tests."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.search import leave_one_out
from cvxsvm.search.folds import Search, Split


@dataclass(frozen=True, eq=False)
class Folds:
    name: str
    splits: list[Split]  # Where each row is left out in turn, one split of all the rows stands for them.
    each_row: bool = False
    pooled: bool = False  # Whether all the held-out predictions are scored together, as a fold may hold one class.


def folds_for(problem: Problem, cv: Any, groups: Any, seed: int) -> Folds:
    from sklearn import model_selection as splitters

    rows, classes = np.flatnonzero(problem.sample_weights), problem.loss.kind is Kind.CLASSES
    y = problem.y if isinstance(problem.y, np.ndarray) else problem.codes
    loo = isinstance(cv, str) and cv.lower() == "loo"
    if groups is not None and len(groups := np.asarray(groups)) != len(y):
        raise InputError(f"There are {len(y):,} rows, but {len(groups):,} values for their groups.")
    if loo and groups is None:
        return Folds("each row left out in turn", [(rows, rows)], each_row=True, pooled=True)
    if isinstance(cv, splitters.LeaveOneOut) and len(rows) == len(y):
        return Folds(f"{len(rows):,} folds", [(rows, rows)], each_row=True)
    try:
        if loo:
            splitter = splitters.LeaveOneGroupOut()
        elif isinstance(cv, Integral) and groups is None:
            splitter = (splitters.StratifiedKFold if classes else splitters.KFold)(
                int(cv), shuffle=True, random_state=seed
            )
        elif isinstance(cv, Integral):
            if (count := len(np.unique(groups[rows]))) < int(cv):
                raise InputError(f"there are only {count} groups for {cv} folds; use fewer folds.")
            kind = splitters.StratifiedGroupKFold if classes else splitters.GroupKFold
            splitter = kind(int(cv), shuffle=True, random_state=seed)
        else:
            splitter, rows = splitters.check_cv(cv, y, classifier=classes), np.arange(len(y))
        found = splitter.split(np.zeros(len(rows)), y[rows], **({} if groups is None else {"groups": groups[rows]}))
        splits = [(rows[train], rows[test]) for train, test in found]
    except (ValueError, IndexError) as error:
        raise InputError(f"Cannot make the folds: {error}") from None
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError("Cannot make the folds: each needs training rows and test rows.")
    if loo:
        return Folds(f"each of {len(splits):,} groups left out in turn", splits, pooled=True)
    together = " that keep each group together" if groups is not None and isinstance(cv, Integral) else ""
    return Folds(f"{len(splits):,} fold{'s' * (len(splits) > 1)}{together}", splits)


def quickened(search: Search, folds: Folds, options: Options) -> Search:
    """Where each row is left out in turn, by the short way if that gives the scores that were asked for."""
    if not folds.each_row:
        return search
    # scikit-learn's own splitter promises that everything is learned again in each fold.
    relearns = not folds.pooled and (search.folds_differ or search.problem.balances_classes)
    if relearns or search.calibrates:
        return replace(search, splits=_each_row(folds.splits[0][0]))
    leave_one_out.check_suits(search.problem, options)
    return replace(search, leaves_one_out=True)


def _each_row(rows: Array) -> list[Split]:
    return [(np.delete(rows, at), rows[[at]]) for at in range(len(rows))]
