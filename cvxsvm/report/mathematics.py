"""The formulations as typeset mathematics, drawn by matplotlib so that a page needs no script, font or network."""

from __future__ import annotations

import io
import threading
from functools import cache

from matplotlib import mathtext, rc_context
from matplotlib.font_manager import FontProperties

_SETTINGS = threading.Lock()  # matplotlib's belong to the process, so threads must take turns to restore them.
_MARGIN = r"y_i\,(w \cdot \varphi(x_i) + b)"
_DUAL = r"\max_{\lambda}\ \sum_i\, \lambda_i - \dfrac{1}{2} \sum_{i,j}\, \lambda_i \lambda_j\, y_i y_j\, K(x_i, x_j)"
_SUCH = r"\quad \mathrm{subject\ to} \quad "
# A title, the TeX, and the same in plain text.
FORMULAS = {
    "soft": (
        "Soft margin",
        rf"\min_{{w,\,b,\,\xi}}\ \dfrac{{1}}{{2}} \Vert w \Vert^2 + \sum_i\, C_i\, \xi_i "
        rf"{_SUCH} {_MARGIN} \geq 1 - \xi_i,\ \ \xi_i \geq 0",
        "minimise ½‖w‖² + ΣCᵢξᵢ subject to yᵢ(w·φ(xᵢ) + b) ≥ 1 − ξᵢ, ξᵢ ≥ 0",
    ),
    "hinge": (
        "Hinge plus ridge, whose value times C is the soft margin's",
        rf"\min_{{w,\,b}}\ \sum_i\, s_i \, \max\left(0,\ 1 - {_MARGIN}\right) + \dfrac{{1}}{{2C}} \Vert w \Vert^2",
        "minimise Σsᵢ max(0, 1 − yᵢ(w·φ(xᵢ) + b)) + ‖w‖²/(2C)",
    ),
    "dual": (
        "Dual",
        rf"{_DUAL} {_SUCH} 0 \leq \lambda_i \leq C_i,\ \ \sum_i\, \lambda_i y_i = 0",
        "maximise Σλᵢ − ½ΣλᵢλⱼyᵢyⱼK(xᵢ, xⱼ) subject to 0 ≤ λᵢ ≤ Cᵢ, Σλᵢyᵢ = 0",
    ),
    "hard": (
        "Hard margin",
        rf"\min_{{w,\,b}}\ \dfrac{{1}}{{2}} \Vert w \Vert^2 {_SUCH} {_MARGIN} \geq 1",
        "minimise ½‖w‖² subject to yᵢ(w·φ(xᵢ) + b) ≥ 1",
    ),
    "hard-dual": (
        "Dual of the hard margin",
        rf"{_DUAL} {_SUCH} \lambda_i \geq 0,\ \ \sum_i\, \lambda_i y_i = 0",
        "maximise Σλᵢ − ½ΣλᵢλⱼyᵢyⱼK(xᵢ, xⱼ) subject to λᵢ ≥ 0, Σλᵢyᵢ = 0",
    ),
}


@cache
def typeset(name: str) -> bytes:
    """As SVG."""
    stream = io.BytesIO()
    with _SETTINGS, rc_context({"svg.fonttype": "path", "savefig.bbox": "tight", "savefig.pad_inches": 0.03}):
        mathtext.math_to_image(
            f"${FORMULAS[name][1]}$", stream, FontProperties(size=13, math_fontfamily="cm"), format="svg"
        )
    return stream.getvalue()
