"""The paths that a rule declares."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from cytoshift.composition.fit.attempts import accepted_attempt, draws_after
from cytoshift.pipeline.plan import Plan, Step
from cytoshift.results.bundle import load_values

Wildcards = Any


class RuleFiles:
    """A rule with a step for each of several analyses tells them apart by a `recipe` wildcard."""

    def __init__(self, plan: Plan, rule: str) -> None:
        self.rule, self.paths = rule, plan.paths
        self.steps = {step.recipe: step for step in plan.of_rule(rule)}
        self._wildcards = ["{recipe}"] if len(self.steps) > 1 else []

    def step(self, wildcards: Wildcards) -> Step:
        return self.steps[wildcards.recipe] if self._wildcards else next(iter(self.steps.values()))

    @property
    def settings(self) -> Path:
        return self.output("settings.json")

    def output(self, name: str) -> Path:
        return self.paths.step(self.rule, next(iter(self._wildcards or self.steps))) / name

    def log(self, *wildcards: str) -> Path:
        return self.paths.log(self.rule, *self._wildcards, *wildcards)

    def benchmark(self, *wildcards: str) -> Path:
        return self.paths.benchmark(self.rule, *self._wildcards, *wildcards)

    def user_files(self, wildcards: Wildcards) -> list[str]:
        """Snakemake would take braces for wildcards. The recipe covers such a file all the same."""
        return [name for name in map(str, self.step(wildcards).files) if not set(name) & set("{}")]

    def earlier(self, rule: str, wildcards: Wildcards) -> list[Step]:
        """Only the steps that the recipe covers can be inputs, so that no dependency goes unnoticed."""
        return [step for step in self.step(wildcards).after if step.rule == rule]

    def output_of(self, rule: str, name: str) -> Callable[[Wildcards], list[Path]]:
        return self.outputs_of(rule, [name])

    def outputs_of(self, rule: str, names: Iterable[str]) -> Callable[[Wildcards], list[Path]]:
        listed = list(names)
        return lambda wildcards: [step.folder / name for step in self.earlier(rule, wildcards) for name in listed]


class Attempt(NamedTuple):
    diagnosis: Path
    chains: list[Path]


class SamplingFiles(RuleFiles):
    """For the rules of a composition analysis, which samples again until its chains converge."""

    def __init__(self, plan: Plan, rule: str) -> None:
        super().__init__(plan, rule)
        self.plan, self.analyses = plan, plan.config.analyses

    def chains(self, wildcards: Wildcards, attempt: int) -> list[Path]:
        count = self.analyses[self.step(wildcards).analysis].chains
        names = (f"attempt.{attempt}/chain-{number}.npz" for number in range(1, count + 1))
        return self.outputs_of("sample_chain", names)(wildcards)

    def accepted(self, wildcards: Wildcards, diagnose: Any) -> Attempt:
        """The diagnosis and chains of the first attempt that converged, or else of the last one allowed."""
        (step,) = self.earlier("diagnose_chains", wildcards)
        which = {"recipe": step.recipe} if self._wildcards else {}

        def diagnosis(attempt: int) -> Path:
            return Path(diagnose.get(**which, round=attempt).output[0])

        most = self.analyses[step.analysis].max_attempts
        attempt = accepted_attempt(most, lambda attempt: load_values(diagnosis(attempt))["failures"])
        return Attempt(diagnosis(attempt), self.chains(wildcards, attempt))

    def earlier_chain(self, wildcards: Wildcards) -> list[Path]:
        return self._of_attempt_before("sample_chain", f"chain-{wildcards.number}.npz", wildcards)

    def earlier_diagnosis(self, wildcards: Wildcards) -> list[Path]:
        return self._of_attempt_before("diagnose_chains", "diagnosis.zip", wildcards)

    def _of_attempt_before(self, rule: str, name: str, wildcards: Wildcards) -> list[Path]:
        before = int(wildcards.round) - 1
        if not before:
            return []
        return [self.plan.step(rule, self.step(wildcards).analysis).folder / f"attempt.{before}" / name]

    def chain_length(self, wildcards: Wildcards) -> float:
        """In thousands of draws, at most."""
        draws = self.analyses[self.step(wildcards).analysis].draws
        return draws_after(int(wildcards.round), draws, size=0) / 1000
