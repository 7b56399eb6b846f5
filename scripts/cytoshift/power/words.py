"""Words that the statements of both analyses share."""

import math

from cytoshift.multiple_testing import TARGET_POWER

TARGET = f"{TARGET_POWER:.0%} power"
_LOSS_FROM = 10  # in log2
_FOLDS = {2.0: "twofold", 3.0: "threefold", 4.0: "fourfold", 8.0: "eightfold"}


def change_words(lfc: float) -> str:
    fold = 2 ** abs(lfc)
    if lfc < -_LOSS_FROM:
        return "a complete loss"
    size = _FOLDS.get(round(fold, 2), f"{fold:.3g}-fold" if fold < 100 else f"{fold:,.0f}-fold")
    article = "an" if size.startswith(("e", "8", "11-", "18-")) else "a"
    return f"{article} {size} {'increase' if lfc > 0 else 'decrease'}"


def range_words(fewest: float, most: float) -> str:
    """To follow a size."""
    if fewest == most:
        return ""
    if math.isnan(most):
        return f" (at least {fewest:,.0f}, and perhaps far more)"
    return f" (range {fewest:,.0f} to {most:,.0f})"


def chance_words(power: float) -> str:
    """No simulation can promise certainty."""
    return "over 99%" if power > 0.99 else f"{power:.0%}"


def share_words(share: float) -> str:
    return f"{100 * share:.2g}%" if 1e-6 <= share < 0.1 else f"{share:.0%}"


def joined(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
