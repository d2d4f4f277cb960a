"""The formulations as typeset mathematics, drawn by matplotlib so that a page needs no script, font or network."""

from __future__ import annotations

import io
import threading
from functools import cache

from matplotlib import mathtext, rc_context
from matplotlib.font_manager import FontProperties

from cvxsvm.known_formulations import FORMULATIONS

_SETTINGS = threading.Lock()  # matplotlib's belong to the process, so threads must take turns to restore them.


@cache
def typeset(name: str) -> bytes:
    """As SVG."""
    stream = io.BytesIO()
    with _SETTINGS, rc_context({"svg.fonttype": "path", "savefig.bbox": "tight", "savefig.pad_inches": 0.03}):
        mathtext.math_to_image(
            f"${FORMULATIONS[name].tex}$", stream, FontProperties(size=13, math_fontfamily="cm"), format="svg"
        )
    return stream.getvalue()
