"""Reads every input of a config, and either lists all its problems or says what a run would do.

Each section's readers are imported only if the config has that section, as they take most of the time.
"""

import tempfile
from pathlib import Path

from cytoshift.composition.fit.cmdstan import named_cmdstan
from cytoshift.config.run import Config
from cytoshift.errors import Problems
from cytoshift.pipeline.check.estimate import Checked, estimate_in_words
from cytoshift.pipeline.check.power import check_power
from cytoshift.threads import available_cores


def check_config(config: Config, read_counts: bool = True) -> list[str]:
    """A run reads the clones' counts next, to store them, so it needs them here only to complete a list of problems."""
    sections = check_sections(config, read_counts)
    lines = [line for section in sections for line in section.lines]
    if read_counts:
        lines.append(estimate_in_words([section.cost for section in sections], available_cores()))
    return lines


def check_sections(config: Config, read_counts: bool) -> list[Checked]:
    problems, sections, planned = Problems(), [], []
    if config.analyses:
        from cytoshift.pipeline.check.composition import check_composition

        for name, analysis in config.analyses.items():
            with problems.collect(f"analysis {name}: " if name else ""):
                sections.append(check_composition(config, name, analysis))
        with problems.collect():
            named_cmdstan(config.cmdstan)
    if config.power:
        with problems.collect():
            planned.append(check_power(config, config.power))
    with tempfile.TemporaryDirectory() as calls:
        sections += _check_clone_sections(config, read_counts, Path(calls), problems)
    problems.raise_any()
    return sections + planned


def _check_clone_sections(config: Config, read_counts: bool, calls: Path, problems: Problems) -> list[Checked]:
    """Fates and expansion may take their clones from the `clones` section or from raw counts, which must be sound."""
    sections, clones_known = [], config.clone_giver is None
    read_counts = read_counts or bool(problems.found)
    if config.clones:
        from cytoshift.pipeline.check.clones import check_clones

        with problems.collect():
            checked, clones_known = check_clones(config.clones, read_counts, calls)
            sections.append(checked)
    if config.fates or config.expansion:
        from cytoshift.pipeline.check.fates import check_expansion, check_fates, check_table_calling

        with problems.collect():
            if job := config.table_calling:
                checked, clones_known = check_table_calling(job, read_counts, calls)
                sections.append(checked)
        with problems.collect():
            if config.fates and clones_known:
                sections.append(check_fates(config.fates, config, calls))
        with problems.collect():
            if config.expansion and clones_known:
                sections.append(check_expansion(config.expansion, config, calls))
    return sections
