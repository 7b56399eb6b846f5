"""The rules that every label passes: which text means "missing", and which labels are too alike to differ."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from natsort import natsorted, ns

from cytoshift.errors import UserError, examples, suggestion

# What R, pandas, spreadsheets and people write for a value that they lack, in lower case.
_MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "nat", "na_character_", "null", "none", "?", "??", "-", "--", "."),
    *("\u2013", "\u2014", "#n/a", "#na", "#value!", "#ref!", "#name?", "#div/0!", "#num!", "#null!"),
)
_TRUTH_WORDS = {"true": ("true", "yes", "on"), "false": ("false", "no", "off")}
# Marks that only join words. They count between digits (1.5, S1_1), and so does a minus after a marker (CD4- T).
_JOINERS = (
    (r"(\pL)-([\pL\pN])", r"\1\2"),
    (r"(\pN)-(\pL)", r"\1\2"),
    (r"([^\d _.])[ _.]+", r"\1"),
    (r"[ _.]+([^\d _.]|$)", r"\1"),
    (r" +", " "),
)


def is_missing(labels: pd.Series | pd.Index, real: Collection[str] = ()) -> np.ndarray:
    """`real` holds the labels that the user says are meant as they stand."""
    text = pd.Series(labels)
    missing = text.str.lower().isin(_MISSING).to_numpy(bool)
    if not missing.any():
        return missing
    meant = [label for label in real if label]
    if (text == "+").any():
        meant.append("-")  # a marker or a treatment that is absent
    return missing & ~text.isin(meant).to_numpy(bool)


def refuse_near_twins(labels: Iterable[str], source: str, what: str, real: Collection[str] = ()) -> None:
    """Labels such as `day 7` and `Day7` are nearly always one label, typed twice."""
    distinct = pc.unique(pa.array(labels, pa.large_string()))
    bare = pc.utf8_lower(pc.utf8_normalize(distinct, "NFKC"))
    for pattern, replacement in _JOINERS:
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    if len(pc.unique(bare)) == len(distinct):
        return
    spellings = pd.DataFrame({"label": distinct.to_pylist(), "bare": bare.to_pylist()})
    spellings = spellings[~spellings["label"].isin(["", *real])]
    twins = spellings[spellings["bare"].duplicated(keep=False)].sort_values(["bare", "label"])["label"]
    if len(twins):
        raise UserError(
            f"{source}: the {what} {examples(twins, 6)} differ only in case, spaces or punctuation. Spell each "
            "one way or, if they really differ, list them under real_labels."
        )


def sorted_labels(labels: pd.Series | pd.Index) -> list[str]:
    return natsorted(sorted(labels.unique()), alg=ns.IGNORECASE)


def level_index(levels: Sequence[str], wanted: str, place: str) -> int:
    """The level that a config names. From Python it may come as a number or a truth value: 7 for 007."""
    if wanted in levels:
        return levels.index(wanted)
    spellings = _TRUTH_WORDS.get(wanted.casefold(), (wanted.casefold(),))
    numbers = pd.to_numeric(pd.Series([wanted, *levels]), errors="coerce").to_numpy()
    alike = [i for i, level in enumerate(levels) if level.casefold() in spellings or numbers[i + 1] == numbers[0]]
    if len(alike) != 1:
        raise UserError(
            f"{place}: {wanted!r} is not a level.{suggestion(wanted, levels)} The levels are {examples(levels, 30)}."
        )
    return alike[0]
