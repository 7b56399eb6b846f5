"""The comparisons of a formula, in words."""

import re
from typing import NamedTuple

# Levels that mean little alone.
_NEEDS_ITS_TERM = re.compile(r"(?i)\d.*|[\d\W]+|..?|yes|true|false|pos(itive)?|neg(ative)?|high|low|present|absent")


class Comparison(NamedTuple):
    term: str
    level: str
    baseline: str
    within: str = ""

    @property
    def is_slope(self) -> bool:
        return self.baseline.startswith("mean (") and ":" not in self.level

    @property
    def than(self) -> str:
        """What follows "higher"."""
        return self._worded("in {} than in {}")

    @property
    def planned(self) -> str:
        """For the check of a config."""
        if self.is_slope:
            line = f"Will test {self.term}: a steady trend, {self.level}"
        else:
            line = f"Will test {self.term}: {self.level} against {self.baseline}"
        return f"{line}, within {self.within}" if self.within else line

    @property
    def heading(self) -> str:
        words = self._worded("in {} compared with {}")
        return words[0].upper() + words[1:]

    def _worded(self, of_groups: str) -> str:
        if self.is_slope:
            words = self._move
        elif ":" in self.term and ":" in self.level:
            words = self._interaction
        else:
            words = of_groups.format(*self._groups)
        return f"{words}, where {self.within}" if self.within else words

    @property
    def _groups(self) -> tuple[str, str]:
        if _NEEDS_ITS_TERM.fullmatch(self.level) or _NEEDS_ITS_TERM.fullmatch(self.baseline):
            return f"{self.term} {self.level}", f"{self.term} {self.baseline}"
        return self.level, self.baseline

    @property
    def _move(self) -> str:
        if self.is_slope:
            return f"as {self.term} rises by {self.level.removeprefix('per ')}"
        level, baseline = self._groups
        return f"from {baseline} to {level}"

    @property
    def _interaction(self) -> str:
        """Two covariates, of which one has groups, give a change in one group beyond that in another."""
        parts = [label.split(":") for label in (self.term, self.level, self.baseline)]
        if all(len(part) == 2 for part in parts):
            grouping, change = sorted(map(Comparison, *parts), key=lambda own: own.is_slope)
            if not grouping.is_slope:
                level, baseline = grouping._groups
                return f"{change._move} in {level}, over and above the change in {baseline}"
        return f"in the interaction {self.term} ({self.level} against {self.baseline})"
