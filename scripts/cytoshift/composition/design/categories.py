"""Carries the categorical columns of a DataFrame over into the options of a design."""

from collections.abc import Mapping
from typing import TypeVar

from cytoshift.config.composition import CompositionCall
from cytoshift.config.expansion import ExpansionOptions
from cytoshift.config.formula import parse_formula
from cytoshift.io.composition.join import SampleData

_Options = TypeVar("_Options", CompositionCall, ExpansionOptions)


def with_pandas_categories(options: _Options, data: SampleData, orders: Mapping[str, list[str]]) -> _Options:
    """A categorical column of the formula is categorical here too, with its levels in its own order."""
    fixed = parse_formula(options.formula).fixed
    own: list[str] = [name for name in fixed if name in orders and name not in options.numeric]
    present = {name: set(data.columns[name].frame[name]) for name in own}
    levels = {name: [level for level in orders[name] if level in present[name]] for name in own}
    return options.model_copy(update={"categorical": [*options.categorical, *own], "levels": levels | options.levels})
