"""The declaration of a result table. The workflow's targets, the report's column help and the manual follow from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Column(NamedTuple):
    heading: str  # in plain words, for the report
    help: str


@dataclass(frozen=True)
class ResultTable:
    file: str  # within its analysis's folder
    about: str
    columns: Mapping[str, Column] = field(default_factory=dict, compare=False)
    # Whether the analysis's section of the config asks for this table.
    asked_by: Callable[[Any], object] = lambda section: True
    # Only the data can tell whether some tables exist, so no run can name them in advance.
    depends_on_data: bool = False

    @property
    def name(self) -> str:
        return self.file.partition(".")[0]


LOWER = Column("95% interval, from", "The lower end of the 95% interval.")
UPPER = Column("95% interval, to", "The upper end of the 95% interval.")
P_VALUE = Column("p-value", "The chance of so large a difference if nothing changed, for this row alone.")
P_ADJUSTED = Column("Adjusted p-value", "The p-value, corrected for the number of tests.")
SIGNIFICANT = Column("Significant", "Whether the adjusted p-value is below the threshold, `fdr`.")
STATUS = Column("Status", "`tested`, or why this row could not be tested.")
