"""What a column of clones means: no clone, several guides in one label, or an ID that each library uses anew."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cytoshift import limits
from cytoshift.config.clone_inputs import CloneLabelOptions
from cytoshift.errors import UserError, examples
from cytoshift.io.tables.labels import is_missing
from cytoshift.io.tables.table import TEXT, Table, folded

GUIDE_CALLS = "feature_call"  # Cell Ranger's protospacer_calls_per_cell.csv
CLONOTYPE_HEADERS = ("raw_clonotype_id", "clonotype_id", "clone_id")
RECEPTOR_HEADERS = ("cdr3_nt", "cdr3s_nt", "junction", "cdr3", "cdr3s_aa", "junction_aa")
_NO_CLONE = r"(?i)unassigned|not[ _]assigned|no[ _](clone|call|guide)"
_SEPARATORS = "|;,+"
_RECEPTOR = re.compile(r"(?i).*(cdr3|clonotype|junction).*|ct(aa|nt|gene|strict)")
_CLONOTYPE = r"(?i)clonotype[ _]?\d+"


def read_clone_labels(
    table: Table, column: str, options: CloneLabelOptions, library: pd.Series | None = None
) -> tuple[Table, list[str]]:
    """A row for each clone of each row, with `column` empty where there is none; and notes on how it was read.

    `library` is each row's library, and is empty where that is not known. Other columns are repeated.
    """
    table = table.keeping(options.real_labels)
    limits.enforce("clones", _count_parts(table.frame[column]), table.source, "Does clone_column name cell barcodes?")
    table, notes = _tell_libraries_apart(_with_labels(table, column, table.frame[column]), column, library, options)
    if separator := _separator(table, column, options):
        joined = table.frame[column].str.contains(separator, regex=False).sum()
        notes.append(f"{table.source}: {joined:,} rows have several labels joined by {separator!r}, and count in each.")
        table = explode(table, column, re.escape(separator))
        table = _with_labels(table, column, table.frame[column])
    return replace(table, frame=table.frame.assign(**{column: table.labels(column, "clone")})), notes


def explode(table: Table, column: str, pattern: str) -> Table:
    """A row for each of the values that `pattern` separates."""
    lists = pc.split_pattern_regex(pa.array(table.frame[column], pa.large_string()), pattern)
    frame = table.frame.iloc[np.repeat(np.arange(len(lists)), pc.list_value_length(lists))]
    values = pd.array(pc.utf8_trim(pc.list_flatten(lists), " '\"[]"), TEXT)
    return replace(table, frame=frame.assign(**{column: values}))


def _count_parts(labels: pd.Series) -> int:
    """Joined labels can be as many as the cells, so only the others count."""
    distinct = labels.drop_duplicates()
    return int((~distinct.str.contains(f"[{_SEPARATORS}]")).sum())


def _with_labels(table: Table, column: str, labels: pd.Series) -> Table:
    none = labels.str.fullmatch(_NO_CLONE).to_numpy(bool) & ~labels.isin(table.real_labels).to_numpy(bool)
    labels = labels.mask(none | is_missing(labels, table.real_labels), "")
    return replace(table, frame=table.frame.assign(**{column: labels}))


def _separator(table: Table, column: str, options: CloneLabelOptions) -> str | None:
    """What joins the clones of one cell. It can also be part of a name, as in a vector with two guides."""
    labels = table.frame[column].drop_duplicates()
    if options.clone_separator == "none":
        return None
    if options.clone_separator != "auto":
        if not labels.str.contains(options.clone_separator, regex=False).any():
            raise UserError(
                f"clone_separator: no label of {table.source} holds {options.clone_separator!r}. Remove it."
            )
        return options.clone_separator
    if _RECEPTOR.fullmatch(column) or labels.str.contains(r"\b(?:TR[ABGD]|IG[HKL]):").any():
        return None  # a receptor's chains together name one clone
    for separator in _SEPARATORS:
        joined = labels[labels.str.contains(f".{re.escape(separator)}.").to_numpy(bool)]
        if joined.empty:
            continue
        parts = explode(Table(joined.to_frame(column), ""), column, re.escape(separator)).frame[column]
        alone = parts.drop_duplicates().isin(labels).mean()
        recombined = parts.nunique() < len(joined)
        if alone >= 0.5 or (separator == "|" and (recombined or folded(column) == GUIDE_CALLS)):
            return separator
        if (separator == "|" and alone > 0) or recombined:
            raise UserError(
                f"{table.source}, column {column!r}: labels such as {examples(joined, 2)} could name one clone or "
                f'several. Set clone_separator: "{separator}" if a cell belongs to each part, or clone_separator: '
                "none to keep the labels whole."
            )
    return None


def _tell_libraries_apart(
    table: Table, column: str, library: pd.Series | None, options: CloneLabelOptions
) -> tuple[Table, list[str]]:
    """Cell Ranger numbers each library's clonotypes from 1, unless they went through cellranger aggr together."""
    labels = table.frame[column]
    if options.clone_ids == "shared":
        return table, []
    if library is None or library[library != ""].nunique() < 2:
        if options.clone_ids == "per_library":
            raise UserError(
                f"clone_ids: it does nothing, as the cells of {table.source} are of one library. Remove it."
            )
        return table, []
    named = labels.drop_duplicates()
    if options.clone_ids == "auto" and not named[named != ""].str.fullmatch(_CLONOTYPE).all():
        return table, []

    rows = pd.DataFrame({"library": library.astype(TEXT).array, "id": labels.array})
    known = ((rows["library"] != "") & (rows["id"] != "")).to_numpy(bool)
    own_name = (rows["library"] + "_" + rows["id"]).where(known, "")
    note = f"{table.source}: clone IDs start anew in each library, so clones are named after their library too."
    if options.clone_ids == "auto":
        if not rows[known].drop_duplicates()["id"].duplicated().any():
            return table, []
        receptor = table.find(*RECEPTOR_HEADERS)
        if receptor is None:
            raise UserError(
                f"{table.source}, column {column!r}: IDs such as {rows['id'][known].iloc[0]!r} occur in several "
                "libraries, and Cell Ranger numbers each library's clonotypes anew. Set clone_ids: per_library, or "
                "clone_ids: shared if the libraries went through cellranger aggr together."
            )
        chains = _productive_chains(table, receptor, rows.assign(name=own_name), known)
        if _ids_keep_their_chains(chains):
            return table, []
        own_name = _named_by_receptor(own_name, chains, by_bases=receptor in map(table.find, RECEPTOR_HEADERS[:3]))
        note += f" Those with the same {receptor} are one clone."
    return replace(table, frame=table.frame.assign(**{column: own_name.astype(TEXT).array})), [note]


def _productive_chains(table: Table, receptor: str, rows: pd.DataFrame, known: np.ndarray) -> pd.DataFrame:
    usable = known & ~is_missing(table.frame[receptor])
    if productive := table.find("productive"):
        usable &= table.frame[productive].str.lower().isin(["true", "t"]).to_numpy(bool)
    return rows.assign(chain=table.frame[receptor].array)[usable].drop_duplicates()


def _ids_keep_their_chains(chains: pd.DataFrame) -> bool:
    """Whether nearly every ID that several libraries use stands for the same receptor in all of them."""
    libraries = chains.groupby("id")["library"].nunique()
    most_shared = chains.groupby(["id", "chain"]).size().groupby("id").max()
    agree = (most_shared == libraries)[libraries > 1]
    return len(agree) > 0 and agree.mean() > 0.9


def _named_by_receptor(own_name: pd.Series, chains: pd.DataFrame, by_bases: bool) -> pd.Series:
    """Clonotypes with the same chains take the first one's name. One chain's amino acids can be alike by chance."""
    receptor = (chains["chain"].astype(object) + " ").sort_values().groupby(chains["name"].astype(object)).sum()
    if not by_bases:
        receptor = receptor[receptor.str.count("[ ;]") > 1]
    names = receptor.index.to_series()
    # Within a library, Cell Ranger has kept clonotypes apart on more evidence than this.
    library = chains.drop_duplicates("name").set_index("name")["library"].reindex(names).to_numpy(object)
    alone = ~pd.DataFrame({"library": library, "receptor": receptor}).duplicated(keep=False)
    first = names[alone].groupby(receptor[alone]).transform("first")
    return own_name.astype(object).map(first).fillna(own_name)
