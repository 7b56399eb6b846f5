"""The largest inputs that are accepted. Each is well above real use."""

from cytoshift.errors import UserError

LIMITS = {
    "samples": 10_000,
    "cell types": 1_000,
    "sample and cell type combinations": 1_000_000,
    "model coefficients": 200,
    "counts times random levels squared": 50_000_000_000,
    "cells": 20_000_000,
    "genes": 1_000_000,
    "clones": 1_000_000,
    "covariate combinations": 5_000,
    "clone and cell type combinations": 10_000_000,
    "clone and sample combinations": 20_000_000,
    "clone and contrast combinations": 10_000_000,
    "samples of clones": 2_000,
    "coefficients of clone sizes": 50,
    "listed pairs": 10_000_000,
    "pairs": 200_000_000,
    "megabytes of table": 2_000,
    "lines of table": 40_000_000,
    "columns of table": 100_000,
    "megabytes in a line": 15,
    "megabytes of unpacked workbook": 500,
    "cells of workbook": 10_000_000,
    "values in a config": 100_000,
    "levels of nesting in a config": 20,
}


def enforce(what: str, count: int, source: str, fix: str) -> None:
    if count > LIMITS[what]:
        raise UserError(f"{source}: {count:,} {what} is past the limit of {LIMITS[what]:,}. {fix}")
