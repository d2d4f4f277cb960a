"""Where two features meet. Each of these once gave a wrong answer, or an accusation with no ground."""

import numpy as np
import pandas as pd

import cvxsvm

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
Y = np.sign(X @ [1, 2, 0.5] + RANDOM.normal(size=60))


def test_a_scaled_search_saves_the_names_of_its_columns(tmp_path):
    frame = pd.DataFrame(X * [1, 10, 100], columns=["a", "b", "c"])
    search = cvxsvm.SVCCV(scale="standard", Cs=[1], kernel="linear").fit(frame, Y)
    cvxsvm.save_model(search, tmp_path / "model")
    shuffled, expected = frame[["c", "a", "b"]], np.sign(frame @ search.coef_[0] + search.intercept_[0])
    assert (cvxsvm.predict(tmp_path / "model", shuffled).predictions == expected).all()
    assert (cvxsvm.load_model(tmp_path / "model").predict(shuffled) == expected).all()
