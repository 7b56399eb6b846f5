"""The report's sections, in order."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cytoshift.report.calling.section import calling_section
from cytoshift.report.clones.methods import clone_methods
from cytoshift.report.clones.section import clone_parts
from cytoshift.report.composition.methods import composition_methods
from cytoshift.report.composition.samples import type_colours
from cytoshift.report.composition.section import composition_parts
from cytoshift.report.fates.bias import fates_section
from cytoshift.report.fates.expansion import expansion_section
from cytoshift.report.findings.clones import HEADINGS
from cytoshift.report.power.section import power_methods, power_part
from cytoshift.report.section import Section
from cytoshift.results.main_hits import main_hits
from cytoshift.results.run import RunResults


def sections(results: RunResults, clone_tables: Sequence[Path] = ()) -> Iterator[Section]:
    """`clone_tables` are the folders of the clone analysis's whole tables, which only the look-up needs."""
    yield from _composition_sections(results)
    if results.clones and results.checks:
        parts = clone_parts(results.clones, results.checks, results.cell_types, clone_tables)
        hits = main_hits(results.clones, results.checks)
        methods = clone_methods(results.clones, hits, results.provenance["config"]["clones"])
        yield Section("clones", HEADINGS[results.clones.facts["kind"]], parts, methods)
    if results.calling:
        yield calling_section(results.calling)
    if results.fates:
        yield fates_section(results.fates)
    if results.expansion:
        yield expansion_section(results.expansion)
    if results.power:
        parts = [power_part(power) for power in results.power.values()]
        yield Section("power", "Power", parts, power_methods(results.power))


def _composition_sections(results: RunResults) -> Iterator[Section]:
    colours = type_colours(list(results.composition.values()))
    for name, fit in results.composition.items():
        config, parts = results.provenance["config"]["composition"], composition_parts(fit, colours)
        formula = config["analyses"][name]["formula"] if name else config["formula"]
        methods = composition_methods(fit, formula, results.provenance["versions"]["cmdstan"])
        if name:
            methods[0] = f"Analysis {name}: {methods[0]}"
            yield Section(f"composition.{name}", f"Cell-type abundance: {name}", parts, methods)
        else:
            yield Section("composition", "Cell-type abundance", parts, methods)
