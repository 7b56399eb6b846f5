"""cytoshift: which cell types changed in abundance, and which genes changed in a clone."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the command line and each job import only what they need.
_EXPORTS = {
    "UserError": "errors",
    "compare_composition": "composition.api",
    "call_guides": "clones.calling.api",
    "call_clones": "clones.calling.api",
    "compare_clones": "clones.api",
    "analyse_clones": "clones.api",
    "pairs_by_position": "clones.api",
    "compare_fates": "fates.api",
    "analyse_fates": "fates.api",
    "compare_clone_sizes": "fates.api",
    "analyse_clone_sizes": "fates.api",
    "simulate_guides": "simulate.raw_counts",
    "simulate_barcodes": "simulate.raw_counts",
    "simulate_fates": "simulate.fates",
    "simulate_clone_sizes": "simulate.fates",
    "simulate_counts": "simulate.api",
    "simulate_counts_from_data": "simulate.api",
    "simulate_clones": "simulate.api",
    "simulate_experiment": "simulate.api",
    "simulate_composition": "simulate.composition",
    "clone_power": "power.clones.api",
    "composition_power": "power.composition.analysis",
    "figures": "report.api",
    "load_results": "results.folder",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("cytoshift")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'cytoshift' has no attribute {name!r}")
    return getattr(import_module(f"cytoshift.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
