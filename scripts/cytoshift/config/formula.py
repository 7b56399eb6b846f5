"""Reads a model formula. It is only ever split into column names, so it cannot run code."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from cytoshift import limits
from cytoshift.errors import UserError

Term = tuple[str, ...]

_TOKEN = re.compile(r"`[^`]+`|[+*:()|~`]|[^+*:()|~`]+")
_MINUS_ONE = re.compile(r"\s+-\s*1\s*$")  # without the space, it ends a name such as PD-1
_OPERATORS = set("+*:()|~`")


class Slope(NamedTuple):
    """A covariate whose effect differs between the levels of a grouping."""

    covariate: str
    grouping: str


@dataclass(frozen=True)
class Formula:
    terms: tuple[Term, ...]
    random: tuple[str, ...]  # the groupings. Each has a random intercept
    slopes: tuple[Slope, ...] = ()

    @property
    def fixed(self) -> list[str]:
        return [term[0] for term in self.terms if len(term) == 1]

    @property
    def columns(self) -> list[str]:
        return [*self.fixed, *self.random]


def parse_formula(text: str) -> Formula:
    parser = _Parser(text)
    terms = parser.parse()
    unique = {frozenset(term): term for term in reversed(terms) if term}
    ordered = sorted(unique.values(), key=lambda term: (len(term), terms.index(term)))
    for term in ordered:
        if len(term) > 1 and any(frozenset(term) - {name} not in unique for name in term):
            raise parser.error(f"{':'.join(term)} lacks its lower terms. Write {' * '.join(term)}.")
    for name in parser.random:
        if frozenset([name]) in unique:
            raise parser.error(f"{name!r} is both a term and a random intercept. Keep one of them.")
    for name, grouping in parser.slopes:
        if frozenset([name]) not in unique:
            raise parser.error(
                f"{name!r} has a random slope but no term of its own. Write ~ {name} + (1 + {name} | {grouping})."
            )
    return Formula(tuple(ordered), tuple(dict.fromkeys(parser.random)), tuple(dict.fromkeys(parser.slopes)))


class _Parser:
    """Recursive descent, with `:` binding tighter than `*`, and `*` tighter than `+`."""

    def __init__(self, text: str) -> None:
        self.text = text
        spelled_out = _MINUS_ONE.sub(" + 0", text)
        self.tokens = [token.strip() for token in _TOKEN.findall(spelled_out) if token.strip()]
        self.random: list[str] = []
        self.slopes: list[Slope] = []

    def error(self, cause: str) -> UserError:
        return UserError(f"in {self.text!r}, {cause}")

    def unexpected(self) -> UserError:
        return self.error(
            (f"{self.tokens[0]!r} is out of place. " if self.tokens else "it ends too soon. ")
            + "A formula holds only column names, +, *, : and random effects such as (1 | donor) or "
            "(1 + time | donor), with nothing before the ~. Put backticks around a name that holds one of "
            "these signs, and compute any transformation as a column of its own."
        )

    def take(self, token: str) -> bool:
        found = self.tokens[:1] == [token]
        if found:
            self.tokens.pop(0)
        return found

    def parse(self) -> list[Term]:
        if self.tokens.count("(") > 50:
            raise self.error("it has too many brackets.")
        self.take("~")
        terms = self.sum()
        if self.tokens:
            raise self.unexpected()
        return terms

    def sum(self) -> list[Term]:
        terms = self.product()
        while self.take("+"):
            terms += self.product()
        return terms

    def product(self) -> list[Term]:
        terms = self.interaction()
        while self.take("*"):
            right = self.interaction()
            terms = [*terms, *right, *self.cross(terms, right)]
        return terms

    def interaction(self) -> list[Term]:
        terms = self.atom()
        while self.take(":"):
            terms = self.cross(terms, self.atom())
        return terms

    def cross(self, left: list[Term], right: list[Term]) -> list[Term]:
        if not left or not right:
            raise self.error("a random effect cannot be part of an interaction. Add it with +.")
        limits.enforce("model coefficients", len(left) * len(right), "formula", "Use fewer interactions.")
        return [tuple(dict.fromkeys(a + b)) for a in left for b in right]

    def atom(self) -> list[Term]:
        # R's ways to drop the intercept only recode the groups. Every comparison is the same with it.
        if self.take("1") or self.take("0") or self.take("-1"):
            return [()]
        if not self.take("("):
            return [(self.name(),)]
        terms = self.sum()
        if self.take("|"):
            self.take("|")  # lme4's || asks for independent intercepts and slopes, as these always are
            self.add_random(terms, self.name())
            terms = []
        if not self.take(")"):
            raise self.unexpected()
        return terms

    def add_random(self, terms: list[Term], grouping: str) -> None:
        if any(len(term) > 1 for term in terms):
            raise self.error(f"an interaction cannot have a random slope. Use single columns before | {grouping}.")
        self.random.append(grouping)
        self.slopes += [Slope(term[0], grouping) for term in terms if term]

    def name(self) -> str:
        if not self.tokens or self.tokens[0] in _OPERATORS:
            raise self.unexpected()
        return self.tokens.pop(0).strip("`")
