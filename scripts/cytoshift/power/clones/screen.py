"""How many cells a screen needs in all."""

import math

import numpy as np
from scipy import special

from cytoshift.multiple_testing import TARGET_POWER
from cytoshift.power.clones.setting import Setting

LOG_SIZE_SD = 0.5  # between the targets of a screen that is yet to be made


def counted_guides(moi: float) -> float:
    """The targets that a cell counts for, on average, where guides arrive at random and cells with none are lost.

    Unless most cells hold several guides, the analysis leaves those cells out.
    """
    any_guide = -math.expm1(-moi)
    single = moi * math.exp(-moi) / any_guide
    return single if single >= 0.5 else moi / any_guide


def total_cells(setting: Setting, moi: float | None, sizes: np.ndarray, power: np.ndarray, needed: float) -> float:
    """For a mean power that reaches the target, over targets of unequal size. `power` rises along `sizes`."""
    per_member = 1 / counted_guides(moi) if moi else setting.cells_per_member
    if per_member is None or math.isnan(needed):
        return math.nan
    if setting.cells_per_member is None:
        spread = np.exp(LOG_SIZE_SD * special.ndtri((np.arange(20) + 0.5) / 20))
    else:
        spread = setting.models.sizes
    means = needed * np.geomspace(0.5, 50, 200)
    reached = np.interp(np.log(np.outer(means, spread / spread.mean())), np.log(sizes), power, left=0).mean(1)
    # Where the curve ends before the target, the size that is needed was scaled from its end, and stands alone.
    mean = means[np.argmax(reached >= TARGET_POWER)] if reached[-1] >= TARGET_POWER else needed
    total = setting.units * mean * per_member + setting.control_cells
    step = 10 ** max(math.floor(math.log10(total)) - 1, 0)
    return math.ceil(total / step) * step
