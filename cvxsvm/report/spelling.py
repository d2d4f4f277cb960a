"""Our symbols in plain letters, for output whose encoding lacks them, as a redirected one on Windows does."""

import codecs

SPELL_OUT = "cvxsvm-spell-out"  # The name of an error handler for text streams.
_PLAIN = {
    "α": "alpha",
    "β": "beta",
    "γ": "gamma",
    "δ": "delta",
    "ε": "epsilon",
    "λ": "lambda",
    "μ": "mu",
    "ν": "nu",
    "ξ": "xi",
    "ρ": "rho",
    "τ": "tau",
    "φ": "phi",
    "ℓ": "loss",
    "Σ": "sum ",
    "½": "1/2 ",
    "∞": "inf",
    "‖": "||",
    "′": "'",
    "ᵢ": "_i ",
    "ⱼ": "_j ",
    "ₖ": "_k",
    "₁": "_1",
    "₂": "_2",
    "₊": "_+",
    "²": "^2",
    "³": "^3",
    "¹": "1",
    "ᵀ": "^T ",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "≈": "~",
    "⇒": "=>",
    "−": "-",
    "–": "-",
    "±": "+-",
    "×": "x",
    "·": "*",
    "…": "...",
    "√": "sqrt ",
}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character, following = error.object[error.start], error.object[error.start + 1 : error.start + 2]
    plain = _PLAIN.get(character) or character.encode("ascii", "backslashreplace").decode()
    return plain if following.isalnum() or following in ("(", "‖") else plain.rstrip(), error.start + 1


codecs.register_error(SPELL_OUT, _spell_out)


def readable(text: str, encoding: str) -> str:
    """``text`` as it will appear in ``encoding``. A character with no plain spelling appears as its code."""
    return text if text.isascii() else text.encode(encoding, SPELL_OUT).decode(encoding)
