"""Weighs a cell's entries against each other, by how many tags the cells of this library tend to carry.

If tags arrived independently, their number would be Poisson and each entry could be judged alone. Selection makes
it otherwise: where most cells carry one guide, a weak entry is real if it stands alone, and stray beside a strong one.
The prior of a set of k tags is the independent one times `tilt[k]`, the true share of k over its Poisson share.
"""

import numpy as np
from scipy.special import gammaln

from cytoshift.compiled import kernel

_SETTLED = 2e-3  # an entry this near to 0 or 1 does not blur the number of the others
_MADE_UP_CELLS = 20  # at most, that pull a number's tilt towards its neighbour's


def refit_tilt(cells_with: np.ndarray) -> np.ndarray:
    """From the number of cells with 0, 1, 2, ... tags. Rare numbers get the tilt of their neighbours."""
    number = np.arange(len(cells_with))
    mean = max(cells_with @ number / cells_with.sum(), 1e-3)
    poisson = cells_with.sum() * np.exp(number * np.log(mean) - mean - gammaln(number + 1))
    tilt = np.ones(len(cells_with))
    commonest = int(cells_with.argmax())
    tilt[commonest] = (cells_with[commonest] + 1) / (poisson[commonest] + 1)
    made_up = min(_MADE_UP_CELLS, cells_with.sum() / 1000)
    for outwards, step in ((range(commonest + 1, len(tilt)), 1), (range(commonest - 1, -1, -1), -1)):
        for k in outwards:
            tilt[k] = (cells_with[k] + made_up * tilt[k - step]) / (poisson[k] + made_up)
    return np.maximum(tilt, 1e-12)


@kernel
def weigh_within_cells(starts: np.ndarray, probability: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    """Turns each entry's probability when judged alone into that given its cell, in place.

    Returns the expected number of cells with each number of tags. `before[i, k]` is the chance that k of the open
    entries before i are real. `after[k]` is the mean tilt, over the entries after i, when k are real up to i.
    """
    most = len(tilt) - 1
    cells_with = np.zeros(most + 1)
    longest = np.diff(starts).max()
    open_entries, before, after = np.empty(longest, np.int64), np.empty((longest + 1, most + 2)), np.empty(most + 2)
    for cell in range(len(starts) - 1):
        sure, n_open, expected = 0, 0, 0.0
        for entry in range(starts[cell], starts[cell + 1]):
            if probability[entry] > 1 - _SETTLED**2:
                sure += 1
            elif probability[entry] > _SETTLED:
                open_entries[n_open] = entry
                n_open += 1
                expected += probability[entry]
        width = min(n_open, int(expected + 4 * np.sqrt(expected)) + 2, most) + 1
        before[0, :width] = 0
        before[0, 0] = 1
        for i in range(n_open):
            real = probability[open_entries[i]]
            before[i + 1, 0] = before[i, 0] * (1 - real)
            for k in range(1, width):
                before[i + 1, k] = before[i, k] * (1 - real) + before[i, k - 1] * real
        total = 0.0
        for k in range(width):
            after[k] = tilt[min(sure + k, most)]
            total += before[n_open, k] * after[k]
        after[width] = 0
        if not total > 0:  # more tags than the tilt reaches: the entries stay as they were judged alone
            cells_with[most] += 1
            continue
        for k in range(width):
            cells_with[min(sure + k, most)] += before[n_open, k] * after[k] / total
        for i in range(n_open - 1, -1, -1):
            real, if_real = probability[open_entries[i]], 0.0
            for k in range(width):
                if_real += before[i, k] * after[k + 1]
                after[k] = after[k] * (1 - real) + after[k + 1] * real
            probability[open_entries[i]] = min(real * if_real / total, 1.0)
    return cells_with
