"""The colours of all figures."""

import numpy as np
from numpy.typing import ArrayLike

UP, DOWN, PLAIN, INK, WASH = "#D55E00", "#0072B2", "#9AA0A6", "#202124", "#DDE1E6"
# Okabe and Ito's colours, then Paul Tol's: both sets stay distinct under the common kinds of colour blindness.
_PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#332288", "#999933", "#882255",
    "#44AA99", "#DDCC77", "#117733",
)  # fmt: skip
_ROUNDS = (0, 0.5, -0.4, 0.25, -0.2, 0.7)


def colour(index: int) -> str:
    """The palette, and then lighter and darker rounds of it."""
    round_number, place = divmod(index, len(_PALETTE))
    return lighter(_PALETTE[place], _ROUNDS[round_number % len(_ROUNDS)])


def lighter(original: str, share: float) -> str:
    """Mixed with this share of white, or of black if the share is negative."""
    towards = 255 if share > 0 else 0
    mixed = bytes(round(part + abs(share) * (towards - part)) for part in bytes.fromhex(original[1:]))
    return f"#{mixed.hex()}"


def by_outcome(effect: ArrayLike, significant: ArrayLike) -> list[tuple[np.ndarray, str, str]]:
    """The rows, colour and key of each outcome, in the order to draw them in."""
    found, rose = np.asarray(significant, bool), np.asarray(effect, float) > 0
    return [
        (~found, PLAIN, "Not significant"),
        (found & ~rose, DOWN, "Significantly lower"),
        (found & rose, UP, "Significantly higher"),
    ]
