"""The decorator for numba kernels, with a cache that also works from a read-only install."""

import hashlib
import os
from typing import Any

import numba
from llvmlite.binding import get_host_cpu_features

from cytoshift.locations import PACKAGE, cache_folder

# numba notices a change only in a kernel's own file, not in the kernels it calls, so key on all of them.
_SOURCES = [path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))]
_CODE = b"".join(source for source in _SOURCES if b"cytoshift.compiled import" in source)
# Nodes with different processors may compile at the same moment, and must not write to one index.
_DIGEST = hashlib.sha256(_CODE + get_host_cpu_features().flatten().encode()).hexdigest()[:16]
if "NUMBA_CACHE_DIR" not in os.environ:
    numba.config.CACHE_DIR = str(cache_folder() / "kernels" / _DIGEST)  # type: ignore[attr-defined]

# Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
_OPTIONS: Any = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}
kernel = numba.njit(**_OPTIONS)
# For kernels that allocate nothing and are called for every pair: counting references to each array that is
# passed would take as long as their arithmetic.
inner_kernel = numba.njit(**_OPTIONS | {"_nrt": False})
