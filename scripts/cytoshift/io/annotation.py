"""Pairs from position: the genes that start near each clone's alteration sites."""

import io
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.errors import UserError, examples
from cytoshift.io.files import open_bytes, reading
from cytoshift.io.tables.table import TEXT, Table
from cytoshift.io.tables.text import enforce_lines, read_text

_TABBED = re.compile(r" *(?:[^\t ]+ *\t *){3}")
_GENE_ID, _GENE_NAME = (re.compile(rf'(?:^|[;\s]){key}[ =]"?([^";]+)') for key in ("gene_id", "gene_name"))
# GFF3 has ID and Name, and Ensembl's calls many genes ncRNA_gene or pseudogene.
_GFF_ID, _GFF_NAME = re.compile(r"(?:^|;)\s*ID=(?:gene[:-])?([^;]+)"), re.compile(r"(?:^|;)\s*Name=([^;]+)")


def read_sites(path: Path) -> Table:
    """`chromosome`, `start`, `end` and `clone`, as in the file: from zero, and without the end."""
    with reading(path, "a BED file"):
        lines = read_text(path).splitlines()
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(lines, 1):
        # Any run of spaces and tabs separates fields, but between single tabs a name may hold spaces.
        fields = [field.strip().strip('"') for field in line.split("\t" if _TABBED.match(line) else None)]
        if not any(fields) or line.startswith(("#", "track", "browser")):
            continue
        placed = len(fields) >= 4 and fields[1].isdecimal() and fields[2].isdecimal()
        if not placed and not rows and not any(field.isdecimal() for field in fields[1:3]):
            continue  # a title or a header
        if not placed or not int(fields[1]) <= int(fields[2]) < 2**62:
            raise UserError(
                f"{path}, line {number}: expected chromosome, start, end and clone, separated by tabs and with "
                f"the start no later than the end, but found {examples([line])}."
            )
        rows[number] = fields[:4]
    if not rows:
        raise UserError(f"{path}: it has no site. Each line needs chromosome, start, end and clone, separated by tabs.")
    return Table(
        pd.DataFrame.from_dict(rows, orient="index", columns=["chromosome", "start", "end", "clone"], dtype=TEXT),
        str(path),
    )


def read_gene_starts(path: Path) -> pd.DataFrame:
    """`id`, `symbol`, `chromosome`, `strand` and `start`, the first transcribed base, counted from one."""
    rows: list[tuple[object, ...]] = []
    with_gene_line: set[str] = set()
    with reading(path, "a GTF or GFF3 file"), open_bytes(path) as stream:
        enforce_lines(path)
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace")
        for number, line in enumerate(text, 1):
            if line.startswith("##FASTA"):
                break
            if line.startswith("#") or line.isspace():
                continue
            fields = line.split("\t", 8)
            if len(fields) < 9:
                raise UserError(
                    f"{path}, line {number}: a GTF line has nine fields separated by tabs. Is it truncated?"
                )
            is_gene, attributes = fields[2].endswith("gene"), fields[8]
            if not is_gene and fields[2] not in ("transcript", "exon"):
                continue
            gene = _GENE_ID.search(attributes) or (_GFF_ID.search(attributes) if is_gene else None)
            if gene is None:
                if not is_gene and (with_gene_line or "Parent=" in attributes):
                    continue
                raise UserError(f"{path}, line {number}: it has no gene_id or ID. Give the annotation as GTF or GFF3.")
            # A gene without a line of its own, such as an added transgene, spans its transcripts and exons.
            if is_gene:
                with_gene_line.add(gene[1].strip())
            elif gene[1].strip() in with_gene_line:
                continue
            symbol = _GENE_NAME.search(attributes) or (_GFF_NAME.search(attributes) if is_gene else None)
            names = (gene[1].strip(), symbol and unquote(symbol[1].strip()), fields[0].strip(), fields[6].strip())
            rows.append((*names, int(fields[3]), int(fields[4])))
    if not rows:
        raise UserError(
            f"{path}: it has no gene, transcript or exon line. Give the GTF that the matrix was counted with."
        )
    genes = (
        pd.DataFrame(rows, columns=["id", "symbol", "chromosome", "strand", "left", "right"])
        .groupby(["id", "chromosome", "strand"], as_index=False)
        .agg({"symbol": "first", "left": "min", "right": "max"})
    )
    return genes.drop(columns=["left", "right"]).assign(
        symbol=genes["symbol"].where(genes["symbol"].notna(), genes["id"]),
        start=np.where(genes["strand"] == "-", genes["right"], genes["left"]),
    )


def _plain_chromosome(names: pd.Series) -> pd.Series:
    return names.astype(object).str.upper().str.removeprefix("CHR").replace("M", "MT")


def unplaced_sites(sites: Table, genes: pd.DataFrame) -> list[str]:
    """A note on the sites that lie on no chromosome of the annotation."""
    names = sites.frame["chromosome"]
    unknown = names[~_plain_chromosome(names).isin(_plain_chromosome(genes["chromosome"]))]
    if unknown.empty:
        return []
    return [f"{sites.source}: {len(unknown):,} sites were left out, as {examples(unknown.unique(), 3)} has no genes."]


def genes_near_sites(sites: Table, genes: pd.DataFrame, window: int, annotation: str) -> pd.DataFrame:
    """`clone`, `id`, `symbol`, `distance` and `site`: each clone and gene once, at the nearest site.

    The distance is from the site's nearest base to the gene's start, and zero when the site covers it.
    """
    chromosome = _plain_chromosome(sites.frame["chromosome"])
    by_chromosome = dict(list(genes.sort_values("start").groupby(_plain_chromosome(genes["chromosome"]))))
    if not chromosome.isin(by_chromosome).mean() >= 0.5:
        raise UserError(
            f"{sites.source}: most sites lie on chromosomes that {annotation} lacks. The sites have "
            f"{examples(sites.frame['chromosome'].unique(), 3)}; the annotation has "
            f"{examples(genes['chromosome'].unique(), 3)}. Use one assembly, with one kind of names."
        )
    parts, total = [], 0
    for name, own in sites.frame.groupby(chromosome.to_numpy()):
        near = by_chromosome.get(name, genes.iloc[:0])
        left, right = (own[side].to_numpy(object).astype(np.int64) for side in ("start", "end"))
        # An insertion between two bases has no length; it is placed on both.
        first, last = np.minimum(left + 1, right), np.maximum(right, left + 1)
        begin, stop = (
            np.searchsorted(near["start"], first - window),
            np.searchsorted(near["start"], last + window, "right"),
        )
        total += (stop - begin).sum()
        limits.enforce("listed pairs", total, sites.source, "Use a smaller window, or pairs: all.")
        site = np.repeat(np.arange(len(own)), stop - begin)
        found = near.iloc[np.arange(len(site)) - np.repeat(np.cumsum(stop - begin) - stop, stop - begin)]
        start = found["start"].to_numpy()
        columns = {
            "clone": own["clone"].to_numpy(object)[site],
            "id": found["id"].to_numpy(),
            "symbol": found["symbol"].to_numpy(),
        }
        columns["distance"] = np.maximum(np.maximum(first[site] - start, start - last[site]), 0)
        columns["site"] = (own["chromosome"] + ":" + own["start"] + "-" + own["end"]).to_numpy(object)[site]
        parts.append(pd.DataFrame(columns))
    return (
        pd.concat(parts)
        .sort_values(["clone", "distance", "id", "site"])
        .drop_duplicates(["clone", "id"], ignore_index=True)
    )
