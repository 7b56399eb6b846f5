"""What an experiment's units are called."""

from typing import NamedTuple

from cytoshift.results.clones import CloneResult


class Nouns(NamedTuple):
    clone: str
    alteration: str


def nouns_of(result: CloneResult) -> Nouns:
    return Nouns("clone", "alteration")


def name_columns(result: CloneResult) -> tuple[str, str]:
    """The columns of the table of pairs by which a reader knows a clone and a gene."""
    headers = result.facts["headers"]
    return headers["clone"], "symbol" if "symbol" in result.top else headers["gene"]
