"""The formulations as typeset mathematics, drawn by matplotlib so that a page needs no script, font or network."""

import io
import re
import threading
from functools import cache

from matplotlib import mathtext, rc_context
from matplotlib.font_manager import FontProperties

from cvxsvm.known_formulations import Formulation
from cvxsvm.problem import Problem

_SETTINGS = threading.Lock()  # matplotlib's belong to the process, so threads must take turns to restore them.
_TEX = {
    "minimise": r"\mathrm{minimise}\quad",
    "maximise": r"\mathrm{maximise}\quad",
    "subject to": r"\quad\mathrm{subject\ to}\quad",
    "max": r"\,\max",
    " if ": r"\ \mathrm{if}\ ",
    "low": r"\mathrm{low}",
    "high": r"\mathrm{high}",
    ", ": r",\ ",
    "½": r"\dfrac{1}{2}",
    "‖": r"\Vert",
    "Σ": r"\sum",
    "ᵢ": "_i",
    "ⱼ": "_j",
    "₁": "_1",
    "²": "^2",
    "·": r"\cdot",
    "−": "-",
    "≤": r"\leq",
    "≥": r"\geq",
    "ℓ": r"\,\ell",
    "β": r"\beta",
    "ε": r"\varepsilon",
    "λ": r"\lambda",
    "ν": r"\nu",
    "ξ": r"\xi",
    "ρ": r"\rho",
    "τ": r"\tau",
    "φ": r"\varphi",
}
_SYMBOL = re.compile("|".join(map(re.escape, _TEX)))


def statement(formulation: Formulation, problem: Problem) -> str:
    """The formulation in plain text, under the problem's loss."""
    wording = problem.loss.wording(hard=formulation.hard)
    text = formulation.text or (wording.dual if formulation.is_dual else wording.primal)
    text = text.replace("½‖w‖²", "‖w‖₁") if problem.norm == "l1" else text
    if problem.intercept:
        return text
    return _without_b(text).removesuffix(wording.balance).removesuffix(", ").removesuffix(" subject to ")


def _without_b(text: str) -> str:
    return re.sub(r" [+−] b\b", "", text)


def derivation(problem: Problem, dual: Formulation) -> list[tuple[str, str]]:
    """From the primal to ``dual``, as sentences that each lead to a formula."""
    wording = problem.loss.wording(hard=dual.hard)
    stationary = f"{wording.expansion}, {wording.balance}" if problem.intercept else wording.expansion
    return [
        (
            "Give each constraint a multiplier, and add them to the objective. That is the Lagrangian:",
            wording.lagrangian if problem.intercept else _without_b(wording.lagrangian),
        ),
        (
            "At a feasible point no added term is positive, so the minimum of L is a lower bound on the optimum. "
            "At that minimum its slopes are 0:",
            stationary,
        ),
        (
            f"{wording.eliminated} Put these back in L, and choose the best lower bound:".strip(),
            statement(dual, problem),
        ),
    ]


@cache
def typeset(text: str) -> bytes:
    """As SVG."""
    stream, tex = io.BytesIO(), _SYMBOL.sub(lambda symbol: _TEX[symbol[0]] + " ", text)
    with _SETTINGS, rc_context({"svg.fonttype": "path", "savefig.bbox": "tight", "savefig.pad_inches": 0.03}):
        mathtext.math_to_image(f"${tex}$", stream, FontProperties(size=13, math_fontfamily="cm"), format="svg")
    return stream.getvalue()
