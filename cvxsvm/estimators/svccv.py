"""An SVC that chooses C and γ by cross-validation."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from cvxsvm.arrays import Array
from cvxsvm.data.kernels import Precomputed
from cvxsvm.estimators.svc import SVC, WithProbabilities
from cvxsvm.options import DEFAULT_MEMORY, NATIVE_TOL
from cvxsvm.search.tuning import tune

_SEEDS = 2**31
_OF_THE_SEARCH = (
    "cv_results_",
    "best_params_",
    "best_score_",
    "best_index_",
    "best_estimator_",
    "n_splits_",
    "C_",
    "gamma_",
)


class SVCCV(WithProbabilities):
    """An SVC that chooses C and γ by cross-validation, with the scores of ``GridSearchCV`` on the same folds.

    ``cv`` and ``scoring`` are as in scikit-learn. ``scale`` ("standard" or "minmax") is learned inside each fold;
    ``support_vectors_`` are then scaled, while ``coef_`` and ``intercept_`` are in the units of X.
    After ``fit`` there are ``best_params_``, ``best_score_``, ``cv_results_``, ``best_estimator_`` and SVC's
    attributes for the final fit. It has probabilities if ``probability`` is true, or if the scorer needs them.
    """

    _loss = "hinge"
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    scale: str

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        scale: str = "none",
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = NATIVE_TOL,
        cache_size: float = DEFAULT_MEMORY,
        class_weight: Any = None,
        verbose: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        multiclass: str = "ovo",
        time_limit: float | None = None,
        constraints: Any = None,
        penalty: Any = None,
        probability: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        problem = self._problem(X, y, sample_weight).scaled(self.scale)

        def refit(C: float, gamma: float | None, train: Array) -> SVC:
            rows, labels = problem.rows_against(train, train), problem.classes[problem.codes[train]]
            own = {"kernel": "precomputed"} if isinstance(problem.kernel, Precomputed) else {}
            return self._svc(C, gamma).set_params(**own).fit(rows, labels, problem.sample_weights[train])

        search = {
            "groups": groups,
            "tol": self._tolerance(),
            "time_limit": self.time_limit,
            "break_ties": self.break_ties,
        }
        search |= {
            "probability": bool(self.probability),
            "seed": 0 if self.random_state is None else check_random_state(self.random_state).randint(_SEEDS),
        }
        # With groups, a number of folds keeps each together.
        as_it_is = isinstance(self.cv, str) or (isinstance(self.cv, Integral) and groups is not None)
        cv = self.cv if as_it_is else check_cv(self.cv, problem.codes, classifier=True)
        tuning = tune(problem, self.Cs, self.gammas, cv, self.scoring, progress=self._progress(), refit=refit, **search)
        self._adopt(tuning.fit)
        if not tuning.complete:
            warnings.warn("The time limit cut the search short.", ConvergenceWarning, stacklevel=2)
        scores = tuning.scores.reshape(-1, tuning.scores.shape[2])
        params = [
            {"C": C} | ({} if gamma is None else {"gamma": gamma}) for C in tuning.values for gamma in tuning.gammas
        ]
        means = scores.mean(axis=1)
        self.cv_results_ = {
            "params": params,
            **{f"param_{name}": np.array([each[name] for each in params]) for name in params[0]},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": (1 + np.searchsorted(np.sort(-means), -means)).astype(np.int32),
        }
        self.best_params_, self.best_score_ = tuning.best_params, tuning.best_score
        self.best_index_, self.n_splits_ = params.index(self.best_params_), scores.shape[1]
        self.C_, self.gamma_ = self.best_params_["C"], self.best_params_.get("gamma")
        self.best_estimator_ = best = self._svc(self.C_, self.gamma_).set_params(probability=self._calibrates)
        vars(best).update(
            {name: value for name, value in vars(self).items() if name not in _OF_THE_SEARCH and name.endswith("_")}
        )
        best._sparse = self._sparse
        return self

    def _svc(self, C: float, gamma: float | None) -> SVC:
        shared = self.get_params().keys() & SVC().get_params().keys()
        return SVC(C=C, gamma=gamma or "scale", **{name: getattr(self, name) for name in shared})

    @property
    def _calibrates(self) -> bool:
        return self.model_.sigmoids is not None if hasattr(self, "model_") else bool(self.probability)
