"""What a student sees and hands in: strong duality, the table of rows, and the marking of an answer."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

import cvxsvm
from cvxsvm import InputError, Problem, Solution, certify, formulations, plots
from tests.examples import LINE, LOSSES, OVERLAP, OVERLAP_LAMBDA, blobs, gaussians, sample_for, write_csv


def test_verify_speaks_the_textbooks_language(cli):
    """At C = 2, λ = (5/9, 2, 5/9, 0, 0, 2) proves w = ⅔ and b = −1. So P = 2/9 + 2·7/3 = 44/9, and P/C = 22/9."""
    text = " ".join(cli("verify", "overlap", "-C", "2").out.split())
    assert "Strong duality Primal value Dual value Difference soft primal, clarabel 4.88888888" in text
    assert "P is the primal objective" in text and "margin is mᵢ = yᵢ(w·φ(xᵢ) + b)" in text
    assert "own value is 2.44444444" in text and "furthest" not in text and "λ(m − 1 + ξ)" in text
    assert "own value" not in cli("verify", "overlap").out and "μξ" not in cli("verify", "iris-overlap").out


def test_the_table_of_rows():
    """The margins are y(⅔x − 1)."""
    table = (result := cvxsvm.verify(Problem(*OVERLAP))).rows()
    assert result.verdict == "verified" and len(table) == 6 and table["label"].tolist() == OVERLAP[1].tolist()
    assert table["margin"] == approx([1, 1 / 3, 1, 5 / 3, 7 / 3, -2 / 3]) and table["slack"] == approx(
        [0, 2 / 3, 0, 0, 0, 5 / 3]
    )
    assert table["multiplier"] == approx(OVERLAP_LAMBDA) and table["slack_multiplier"] == approx(1 - OVERLAP_LAMBDA)
    assert not table["margin_product"].any() and not table["slack_product"].any()
    assert [table[at]["role"] for at in (0, 1, 3)] == [
        "free support vector",
        "bound support vector",
        "beyond the margin",
    ]
    assert pd.DataFrame(table).shape == (6, 9) and "<table>" in table._repr_html_() and "Margin" in repr(table)
    assert cvxsvm.verify(cvxsvm.load_problem("touching")).rows()[-1]["role"] == "on the margin"


@pytest.mark.parametrize("loss", LOSSES)
def test_the_products_vanish_at_the_optimum_and_add_up_to_the_gap_elsewhere(loss):
    X, y, s = sample_for(loss, 30)
    problem = Problem(X, y, loss=loss, sample_weight=s, **LOSSES[loss])
    result = cvxsvm.verify(problem)
    assert result.verdict == "verified"

    def total(table):
        return np.nansum([table["margin_product"], table["slack_product"]])

    assert total(result.rows()) < 1e-9 * abs(result.objective) and result.rows()["multiplier"] == approx(
        result.multipliers
    )
    shifted = cvxsvm.audit((result.weights, result.intercept + 0.05), problem, diagnose=False)
    assert total(shifted.rows()) == approx(shifted.objective - result.objective, rel=1e-3, abs=1e-6)


def test_rows_go_to_a_file_in_which_labels_stay_text(cli, refused):
    X, y = blobs(30, 2, 3)
    write_csv(Path("d.csv"), X, np.array(["=cmd()", "b", "c"])[y])
    assert cli("solve", "d.csv", "--rows", "r.csv").status == 0
    lines = list(csv.DictReader(Path("r.csv").read_text().splitlines()))
    assert len(lines) == 60 and {line["task"] for line in lines} == {"0", "1", "2"} and lines[0]["label"] == "'=cmd()"
    refused("would be lost", "verify", "d.csv", "--rows", "d.csv")
    refused("must end in .csv", "verify", "d.csv", "--rows", "r.xlsx")
    assert cli("verify", "not-separable", "--rows", "none.csv").status == 1 and not Path("none.csv").exists()


@pytest.mark.parametrize("name", ["overlap", "five-points", "nu-line", "tube", "ridge", "one-class"])
def test_the_report_derives_the_dual_and_the_known_answer(name):
    page = cvxsvm.solve(problem := cvxsvm.load_problem(name)).to_html()
    assert (
        'alt="L = ' in page
        and problem.origin.answer["derivation"].split()[2] in page.split("known answer is derived")[1]
    )
    assert "known answer" not in cvxsvm.solve(cvxsvm.load_problem(name, kernel="rbf")).to_html()


def test_a_small_plot_shows_the_numbers_w_and_the_slacks():
    """w = (0, ½) and b = −½ put rows 0 and 2 on their margins, and leave rows 4 and 5 with the slack 5/4."""
    problem = Problem([(0, -1), (1, -2), (0, 3), (1, 4), (0, 1.5), (0, 0.5)], [0, 0, 1, 1, 0, 1], C=1)
    ax = plots.boundary(result := cvxsvm.solve(problem), Figure().add_subplot())
    assert [text.get_text() for text in ax.texts if text.get_text()] == list("012345")
    assert "linear kernel, C = 1" in ax.get_title() and "w = (" in "".join(
        text.get_text() for text in ax.get_legend().texts
    )
    ends = np.array([line.get_xydata()[1] for line in ax.lines])
    assert np.abs(result.model.decision_function(ends)) == approx([1, 1])
    assert result.verdict == "verified" and result.rows()["slack"] == approx([0, 0, 0, 0, 1.25, 1.25])


def marked(answer, name="overlap"):
    result = cvxsvm.audit(answer, cvxsvm.load_problem(name))
    return result.verdict, " ".join(result.causes)


def test_fractions_are_taken(cli, refused):
    answer = {"w": ["2/3"], "b": "−1", "lambda": ["7/18", 1, " 7 / 18", 0, 0, 1], "objective": "23/9", "C": "1/1"}
    Path("a.json").write_text(json.dumps(answer))
    assert cli("audit", "a.json", "overlap").status == 0 and marked(([Fraction(2, 3)], -1)) == ("verified", "")
    for text, cause in [
        ('{"w": [2/3], "b": -1}', "in quotes"),
        ('{"w": ["1/0"], "b": -1}', "fractions such as"),
        ('{"w": ["1e999999999"], "b": 0}', "finite"),
    ]:
        Path("a.json").write_text(text)
        refused(cause, "audit", "a.json", "overlap")


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("overlap", {"w": [2], "b": -3}, "wrong scale: multiply w and b by 0.333"),
        ("five-points", {"w": [-0.5, 1], "b": -1}, "wrong scale: multiply w and b by 2"),
        ("five-points", {"w": [-0.447, 0.894], "b": -0.894}, "wrong scale"),
        ("overlap", {"w": ["-2/3"], "b": 1}, "signs are reversed"),
        ("five-points", {"w": [1, -2], "b": 2}, "signs are reversed"),
        ("five-points", {"w": [3, -6], "b": 6}, "by -0.3333. Its signs are reversed"),
        ("five-points", {"w": [-1, 2], "b": -2, "lambda": [1, 0, 4, 0, 5]}, "forgets the ½ in ½‖w‖²"),
        ("five-points", {"lambda": ["1/4", 0, 1, 0, "5/4"]}, "forgets the ½ in the dual"),
        ("five-points", {"w": [-1, 2], "b": -2, "objective": 5}, "objective forgets the ½"),
        ("squared-hinge", {"w": ["2/3"], "b": "-20/3"}, "forgets the ½"),  # w² + 2(1 − w)² is least at ⅔.
        ("overlap", {"w": [0.67], "b": -1}, "right to the digits given"),
        ("overlap", {"w": ["0.666"], "b": -1, "lambda": [0.39, 1, 0.39, 0, 0, 1]}, "right to the digits given"),
        ("overlap", {"lambda": [0.389, 1, 0.389, 0, 0, 1]}, "right to the digits given"),
        ("overlap", {"w": ["2/3"], "b": -0.75}, "b is wrong"),
        ("overlap", {"w": [0.69], "b": -1}, "No usual cause fits. The optimum has w = (0.666667) and b = -1."),
        ("overlap", {"w": ["0.670"], "b": -1}, "No usual cause fits"),
    ],
)
def test_the_classic_slips_are_named(name, answer, cause):
    """Each answer is the bundled problem's derived one, with the slip applied."""
    verdict, found = marked(answer, name)
    assert verdict == "failed" and cause in found and "early stop" not in found


@pytest.mark.parametrize("kernel", ["linear", "rbf", "2*linear"])
@pytest.mark.parametrize("loss", LOSSES)
def test_certify_takes_a_problem_and_a_results_own_arrays(loss, kernel):
    X, y, s = sample_for(loss, 30)
    problem = Problem(X + 50, y, kernel, loss=loss, sample_weight=s - 1, **LOSSES[loss])
    result = cvxsvm.verify(problem, "native")
    arrays = result.weights, result.intercept, result.multipliers
    for answer in (result, arrays, Solution(*arrays), {"multipliers": result.multipliers}):
        certificate = certify(problem, answer)
        assert certificate.holds and certificate.upper == approx(result.objective, rel=1e-6)
    assert not certify(problem, (arrays[0], arrays[1] + 0.02 * abs(arrays[1]) + 1, arrays[2])).holds


@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "rbf"}, {"nonpositive": [0]}, {"loss": "nu-epsilon"}, {"loss": "nu-hinge"}]
)
def test_certify_takes_a_formulations_answer(settings):
    X, y = gaussians(30, 2, 1)
    program = formulations.primal(problem := Problem(X + 50, y, **settings))
    program.solve(solver="CLARABEL")
    assert certify(problem, program.answer(), 1e-5).holds and certify(problem, cvxsvm.solve(problem), 1e-5).holds


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (([1], -2), "use audit"),
        (([1], -2, [1, 1]), "4 rows but 2"),
        (([1, 1], -2, [0] * 4), "2 weights"),
        (7, "Cannot audit"),
    ],
)
def test_certify_refuses_what_it_cannot_judge(answer, cause):
    with pytest.raises(InputError, match=cause):
        certify(Problem(*LINE), answer)


@pytest.mark.parametrize(
    ("name", "answer", "said", "not_said"),
    [
        ("five-points", {"w": [-1.1, 2.1], "b": -2.1}, "margin is 0.9", "wrong scale"),  # Not along (−1, 2).
        ("overlap", {"lambda": ["-7/18", -1, "7/18", 0, 0, 1]}, "dual_coef_", "wrong scale"),
        ("overlap", {"w": ["2/3"], "b": -0.9}, "b is wrong", "digits given"),
        ("overlap", {"w": [0.67], "b": -1, "objective": 99}, "nearly right", "are right"),
    ],
)
def test_a_slip_is_not_named_unless_it_is_the_cause(name, answer, said, not_said):
    verdict, causes = marked(answer, name)
    assert verdict == "failed" and said in causes and not_said not in causes


def test_certify_asks_for_the_multipliers_of_added_constraints():
    problem = Problem(*OVERLAP, constraints=lambda v: [v.w[0] <= 0.5])
    result = cvxsvm.solve(problem)
    assert cvxsvm.certify(problem, result).holds
    with pytest.raises(cvxsvm.InputError, match="pass the result itself"):
        cvxsvm.certify(problem, (result.weights, result.intercept, result.multipliers))
