"""From simulated calls to power, with Monte Carlo intervals and the size that is needed."""

import math

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

TARGET_POWER = 0.8


def power_by(calls: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The share of rows that are `called`, with Wilson's 95% interval."""
    table = calls.groupby(keys, observed=True)["called"].agg(power="mean", tests="size").reset_index()
    power, slack = table["power"], 1.96**2 / table["tests"]
    half = np.sqrt(slack * power * (1 - power) + slack**2 / 4)
    return table.assign(
        lower=((power + slack / 2 - half) / (1 + slack)).clip(0),
        upper=((power + slack / 2 + half) / (1 + slack)).clip(upper=1),
    )


def needed(table: pd.DataFrame, size: str) -> str:
    """The size at which power, made monotone and read between the sizes tried, reaches the target."""
    sizes = table[size].to_numpy(float)
    power = isotonic_regression(table["power"].to_numpy(), weights=table["tests"].to_numpy(float)).x
    if power[-1] < TARGET_POWER:
        return f"more than {sizes[-1]:.0f} (the most tried)"
    first = int(np.argmax(power >= TARGET_POWER))
    if first == 0:
        return f"at most {sizes[0]:.0f} (the fewest tried)"
    between = slice(first - 1, first + 1)
    return str(math.ceil(np.exp(np.interp(TARGET_POWER, power[between], np.log(sizes[between]))) - 1e-9))


def change_words(lfc: float) -> str:
    fold = 2 ** abs(lfc)
    size = {2: "twofold", 3: "threefold", 4: "fourfold", 8: "eightfold"}.get(round(fold, 2), f"{fold:.3g}-fold")  # type: ignore[call-overload]
    return f"{'an' if size[0] in 'e8' else 'a'} {size} {'increase' if lfc > 0 else 'decrease'}"
