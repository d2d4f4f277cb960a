"""Ids, scores, metrics and cautions. The figures are checked against scikit-learn's own functions."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics

import cvxsvm
from cvxsvm import Problem
from tests.examples import blobs, gaussians, write_csv

IDS = ["007", "7", "ab", "AB", "=1+1", "NA", "1.50", "a,b"]


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def customers(tmp_path):
    X, y = gaussians(80, 2, 0.7)
    frame = pd.DataFrame({"who": IDS + [f"c{at}" for at in range(72)], "a": X[:, 0], "b": X[:, 1]})
    frame["buys"] = np.where(y > 0, "yes", "no")
    frame.to_csv(tmp_path / "customers.csv", index=False)
    return frame


def test_ids_are_copied_as_written_and_stay_text(cli, customers):
    assert cli("solve", "customers.csv", "--id", "who", "--save", "m", "--json").json["data"]["features"] == ["a", "b"]
    out = cli("predict", "m", "customers.csv").out
    assert out.startswith("who,prediction\n")
    assert [row["who"] for row in table(out)[:8]] == [each.replace("=", "'=") for each in IDS]
    assert cli("predict", "m", "customers.csv", "--json").json["ids"][:8] == IDS
    customers.drop(columns="who").to_csv("anonymous.csv", index=False)
    done = cli("predict", "m", "anonymous.csv")
    assert done.out.startswith("prediction\n") and "no column 'who'" in done.err
    assert cli("predict", "m", "customers.csv", "--id", "buys").out.startswith("buys,prediction\n")


def test_an_id_named_like_a_column_of_the_output_is_told_apart(cli, customers):
    customers.rename(columns={"who": "decision"}).to_csv("named.csv", index=False)
    cli("solve", "named.csv", "--id", "decision", "--save", "m")
    assert cli("predict", "m", "named.csv").out.startswith("decision,prediction\n")
    assert cli("predict", "m", "named.csv", "--scores").out.startswith("id_decision,prediction,decision\n")


def test_long_numbers_as_ids_keep_their_digits(cli, tmp_path):
    ids = ["12345678901234567891", "12345678901234567892", "0012", "1e3"]
    (tmp_path / "t.csv").write_text("id,x,y\n" + "".join(f"{id},{at},{at // 2}\n" for at, id in enumerate(ids)))
    cli("solve", "t.csv", "--id", "id", "--save", "m")
    assert [row["id"] for row in table(cli("predict", "m", "t.csv").out)] == ids


def test_a_ranked_list_with_probabilities(cli, refused, customers):
    fit = cli("solve", "customers.csv", "--id", "who", "--probability", "--save", "m", "--json").json
    rows = table(cli("predict", "m", "customers.csv", "--scores").out)
    assert list(rows[0]) == ["who", "prediction", "decision", "probability_no", "probability_yes"]
    decisions = customers[["a", "b"]].to_numpy() @ fit["weights"] + fit["intercept"]
    assert [float(row["decision"]) for row in rows] == approx(decisions)
    for label, sign in (("yes", -1), ("NO", 1)):
        ranked = table(cli("predict", "m", "customers.csv", "--rank", label).out)
        assert ranked == sorted(rows, key=lambda row, sign=sign: sign * float(row["decision"]))
    refused("no class 'maybe'", "predict", "m", "customers.csv", "--rank", "maybe")


def test_a_row_without_a_prediction_has_no_scores(cli, customers):
    cli("solve", "customers.csv", "--id", "who", "--probability", "--save", "m")
    customers.assign(a=customers.a.mask(customers.index == 0)).to_csv("gaps.csv", index=False)
    options = "predict", "m", "gaps.csv", "--missing", "drop", "--rank", "yes"
    assert cli(*options).out.endswith("\n007,,,,\n") and cli(*options, "--json").json["probabilities"][0] == [None] * 2


@pytest.mark.parametrize("classes", [2, 4])
def test_the_metrics_are_scikit_learns(cli, tmp_path, classes):
    X, y = blobs(300, 2, classes)
    y[::7] = 0
    write_csv(tmp_path / "train.csv", X[:150], y[:150])
    write_csv(tmp_path / "test.csv", X[150:], y[150:])
    options = (
        "tune",
        "train.csv",
        "-C",
        "1",
        "--scoring",
        "f1_macro",
        "--probability",
        "--save",
        "m",
        "--test",
        "test.csv",
    )
    found, truth = cli(*options, "--json").json["metrics"], y[150:]
    predicted = cli("predict", "m", "test.csv", "--scores", "--json").json
    labels, chances = predicted["predictions"], np.array(predicted["probabilities"])
    assert predicted["metrics"] == found and found.pop("confusion") == metrics.confusion_matrix(truth, labels).tolist()
    assert found.pop("recall_per_class") == approx(metrics.recall_score(truth, labels, average=None))
    assert found.pop("precision_per_class") == approx(metrics.precision_score(truth, labels, average=None))
    ranking = {"roc_auc": metrics.roc_auc_score(truth, chances[:, 1])} if classes == 2 else {}
    assert found == approx(
        {
            "accuracy": metrics.accuracy_score(truth, labels),
            "baseline_accuracy": np.mean(truth == 0),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, labels),
            "f1_macro": metrics.f1_score(truth, labels, average="macro"),
            "neg_log_loss": -metrics.log_loss(truth, chances),
        }
        | (ranking or {"roc_auc_ovr": metrics.roc_auc_score(truth, chances, multi_class="ovr")})
    )
    shown = " ".join(cli(*options).out.split())
    assert all(words in shown for words in ("Always answering 0", "Confusion matrix", "ROC AUC", "which was tuned"))


def test_a_test_with_one_class_or_a_new_one(cli, customers):
    cli("solve", "customers.csv", "--id", "who", "--save", "m")
    customers[customers.buys == "yes"].to_csv("one.csv", index=False)
    found = cli("predict", "m", "one.csv", "--json").json["metrics"]
    assert "roc_auc" not in found and found["recall_per_class"] == [None, found["accuracy"]]
    customers.assign(buys="later").to_csv("new.csv", index=False)
    assert "the commonest label" in cli("predict", "m", "new.csv").err


def test_a_model_that_is_no_better_than_a_constant_says_so(cli, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.where(np.arange(200) % 10, "no", "yes")
    write_csv(tmp_path / "noise.csv", X, y)
    done = cli("solve", "noise.csv", "--test", "noise.csv")
    top = " ".join(done.out.split("Problem")[0].split())
    assert done.status == 0 and "no better than the constant answer 'no'; try --class-weight balanced" in top
    assert "On the test rows" in top
    assert "no better than a constant" in cvxsvm.solve(Problem(X, X[:, 0], loss="epsilon", epsilon=9)).cautions[0]
    assert "constant answer" in cvxsvm.solve(Problem(np.ones((30, 1)), np.arange(30) % 3)).cautions[0]
    assert cvxsvm.solve(Problem(*gaussians(200, 3, 1))).cautions == ()


def test_a_column_that_swamps_the_rest_is_named(cli, tmp_path):
    X, y = gaussians(100, 3, 1)
    write_csv(tmp_path / "t.csv", np.column_stack([np.arange(100) + 5000, X * [1, 1000, 1]]), y, ["n", "a", "pay", "b"])
    first, second = cli("solve", "t.csv", "--json").json["cautions"]
    assert "--id 'n'" in first and "'pay'" in second and "--scale standard" in second
    assert cli("solve", "t.csv", "--id", "n", "--scale", "standard", "--json").json["cautions"] == []


def test_rows_that_cannot_be_ranked_are_pointed_out():
    """One column marks ten sure buyers. Ten more are scattered among the others, and the rest of w is 0."""
    X, y = np.c_[np.arange(200) < 10, np.random.default_rng(0).normal(size=200)], (np.arange(200) < 20).astype(int)
    assert cvxsvm.solve(Problem(X, y)).cautions[0].startswith("95% of the training rows have the same decision value")
    noise = Problem(*gaussians(60, 2, 0), "rbf(1000)")
    assert "no setting is more accurate" in cvxsvm.tune(noise, [10], cv="loo").cautions[0]


def test_the_largest_weights_are_shown_by_name(cli, tmp_path):
    """The two rows differ by (2, 0, −4), so w is (2, 0, −4)/10."""
    (tmp_path / "t.csv").write_text("a,b,c,y\n0,1,4,no\n2,1,0,yes\n")
    assert "Largest weights c: -0.4, a: 0.2 " in " ".join(cli("solve", "t.csv").out.split())


def test_the_bank_data(cli, data):
    bank = pd.read_csv(data / "tables" / "bank.csv", sep=";")
    bank.insert(0, "id", bank.index + 1)
    bank.to_csv("bank.csv", index=False)
    cautions = " ".join(cli("solve", "bank.csv", "--json").json["cautions"])
    assert "--id 'id'" in cautions and "'balance' spreads" in cautions
    options = "--id", "id", "--scale", "standard", "--probability", "--save", "m", "--test", "bank.csv"
    assert f"Always answering 'no' {(bank.y == 'no').mean():.2%}" in " ".join(
        cli("solve", "bank.csv", *options).out.split()
    )
    best = [int(row["id"]) for row in table(cli("predict", "m", "bank.csv", "--rank", "yes").out)[:200]]
    assert (bank.set_index("id").y[best] == "yes").mean() > 0.5
