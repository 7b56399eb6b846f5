"""Finds the raw counts that a config asks to be called, and lines their cells up with the matrix's."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.calling.calls import Calls, clone_calls, guide_calls
from cytoshift.config.calling import CallingJob
from cytoshift.config.clone_inputs import CellIdentity, CellOptions, MatrixInputs
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.barcodes import match_cells
from cytoshift.io.clones.cell_covariates import cell_headers, obs_table, read_libraries
from cytoshift.io.clones.layouts import CELL, USUAL_CLONE_HEADERS
from cytoshift.io.clones.libraries import LIBRARY, Libraries, ListedCells
from cytoshift.io.clones.tag_counts import (
    TagCounts,
    barcode_headers,
    counts_of_matrix,
    counts_of_table,
    on_cells,
    read_whitelist,
)
from cytoshift.io.files import is_anndata, name_of_several
from cytoshift.io.matrices.features import GUIDE_CAPTURE
from cytoshift.io.matrices.matrix import Matrix, open_guide_counts, open_matrix
from cytoshift.io.tables.read_table import read_cell_table, read_table
from cytoshift.io.tables.table import TEXT, Table
