"""Numbers as people type them: decimal commas, and groups of thousands."""

import numpy as np
import pandas as pd

_GROUPED = r"[+-]?[1-9]\d{0,2}(?:[%s]\d{3})+"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


class AmbiguousNumberError(ValueError):
    """Holds the position of a value such as 1,234, when nothing else in the column says how to read it."""


def parse_numbers(text: pd.Series, whole: bool = False, decimal_comma: bool = False) -> np.ndarray:
    """NaN where a value is no number. `whole` says that counts are expected, so 1,234 may be thousands."""
    text = text.str.replace("\u2212", "-", regex=False)
    spaced = text.str.fullmatch(_GROUPED % " '\u2019" + r"(?:[.,]\d+)?")
    text = text.mask(spaced, text[spaced].str.replace("[ '\u2019]", "", regex=True))
    numeric = text.str.fullmatch(r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?")
    for mark, other in (",.", ".,"):
        marked = (numeric & text.str.contains(mark, regex=False)).to_numpy(bool)
        if not marked.any():
            continue
        if text[marked].str.fullmatch(_GROUPED % mark + rf"(?:[{other}]\d+)?").all():
            sure = text[marked].str.contains(f"[{mark}].*[.,]").any()
            # Three decimals on some counts but none on others is no way to write counts; thousands are.
            if sure or (whole and text.str.fullmatch(r"[1-9]\d{0,2}").any()):
                text = text.str.replace(mark, "", regex=False)
                whole = False
            elif (mark == ",") != decimal_comma or (whole and not text[marked].str.endswith("000").all()):
                raise AmbiguousNumberError(int(marked.argmax()))
    text = text.str.replace(",", ".", regex=False)
    return text.where(text.str.fullmatch(_NUMBER), "nan").to_numpy(object).astype(float)
