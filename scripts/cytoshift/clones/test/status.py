"""Whether a pair was tested, or why not."""

from enum import IntEnum


class Status(IntEnum):
    TESTED = 0
    UNKNOWN_GENE = 1
    FEW_CELLS = 2
    LOW_MEAN = 3
    NO_THETA = 4
    NO_COMPARISON = 5
    LOW_X = 6
    FEW_CLONES = 7
    NO_OTHER_CLONES = 8


STATUS_TEXT = {
    Status.TESTED: "tested",
    Status.UNKNOWN_GENE: "gene not in the matrix",
    Status.FEW_CELLS: "fewer cells than min_n",
    Status.LOW_MEAN: "mean count below min_mu",
    Status.NO_THETA: "gene not in the theta table",
    Status.NO_COMPARISON: "no comparable cells with counts",
    Status.LOW_X: "both means below min_x",
    Status.FEW_CLONES: "too few clones",
    Status.NO_OTHER_CLONES: "too few other clones in the same batches",
}
