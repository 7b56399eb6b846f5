import contextlib
import csv
import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cytoshift import UserError
from cytoshift.io.tables.read_table import read_table

SEEDED = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
ROWS = [["sample", "type", "age"], ["007", "NA", "1.5"], ["1e3", "cellule é, µ", "20"], ["x y", "T", "-3.25"]]


def written(rows, separator="\t", newline="\n", **keys):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=newline, **keys).writerows(rows)
    return text.getvalue()


FORMS = {
    "tab": written(ROWS).encode(),
    "comma": written(ROWS, ",").encode(),
    "decimal comma": written([[cell.replace(".", ",") for cell in row] for row in ROWS], ";").encode(),
    "byte-order mark": written(ROWS, ",", "\r\n").encode("utf-8-sig"),
    "Windows": written(ROWS, ";", "\r\n").encode("cp1252"),
    "UTF-16": written(ROWS).encode("utf-16"),
    "old Mac line ends": written(ROWS, newline="\r").encode(),
    "title": ("Study 12, final\n\n" + written(ROWS, ",")).encode(),
    "padded title": ("Study 12,,\nSample,liver,\n,,\n" + written(ROWS, ",")).encode(),
    "separator hint": ("sep=;\n" + written(ROWS, ";")).encode(),
    "empty rows": written([[], ROWS[0], ["", "", ""], ROWS[1], [" "], *ROWS[2:], []]).encode(),
    "empty columns": written([["", *row, "", ""] for row in ROWS], ",").encode(),
    "stray spaces": written([[f" {cell}\u00a0" for cell in row] for row in ROWS]).encode(),
    "other spaces and accents": written(ROWS).replace(" ", "\u00a0").replace("é", "e\u0301\u200b").encode(),
    "upper-case headers": written([[cell.upper() for cell in ROWS[0]], *ROWS[1:]]).encode(),
    "R's write.csv": written([[n or "", *row] for n, row in enumerate(ROWS)], ",", quoting=csv.QUOTE_ALL).encode(),
    "R's write.table": written(
        [ROWS[0], *([n, *row] for n, row in enumerate(ROWS[1:]))], " ", quoting=csv.QUOTE_ALL
    ).encode(),
    "joined files": (written(ROWS[:2]) + written([ROWS[0], *ROWS[2:]])).encode(),
    "no last line end": written(ROWS).strip().encode(),
}


def assert_clean(path):
    table = read_table(path, ["sample", "type", "age"])
    assert table.frame[[table.find("sample"), table.find("type")]].to_numpy().tolist() == [row[:2] for row in ROWS[1:]]
    assert table.numbers(table.find("age")).ravel().tolist() == [1.5, 20, -3.25]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_table(tmp_path, form):
    (tmp_path / "table.txt").write_bytes(FORMS[form])
    (tmp_path / "table.txt.gz").write_bytes(gzip.compress(FORMS[form]))
    assert_clean(tmp_path / "table.txt")
    assert_clean(tmp_path / "table.txt.gz")


def test_a_workbook_reads_as_the_clean_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="notes", header=False, index=False)
        rows = [["A title"], [], ROWS[0], *([*row[:2], float(row[2])] for row in ROWS[1:])]
        pd.DataFrame(rows).to_excel(book, sheet_name="data", header=False, index=False, startcol=1)
    assert_clean(tmp_path / "table.xlsx")


def numbers(tmp_path, values, separator="\t", whole=False):
    (tmp_path / "t.txt").write_text(written([["id", "n"], *enumerate(values)], separator), encoding="utf-8")
    return read_table(tmp_path / "t.txt", ["id", "n"]).numbers("n", whole=whole).ravel().tolist()


@pytest.mark.parametrize(
    ("values", "keys", "expected"),
    [
        (["1,234", "12"], {"whole": True}, [1234, 12]),
        (["1.234", "12"], {"whole": True, "separator": ";"}, [1234, 12]),
        (["1 234", "1'234'567"], {"whole": True}, [1234, 1234567]),
        (["12.000", "0.000"], {"whole": True}, [12, 0]),
        (["1,234.5", "2,000"], {}, [1234.5, 2000]),
        (["1.234,5", "7,25"], {}, [1234.5, 7.25]),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1.234", "12"], {}, [1.234, 12]),
        (["1,234", "12"], {"separator": ";"}, [1.234, 12]),
        (["\u22122", "1E+03"], {}, [-2, 1000]),
    ],
)
def test_numbers(tmp_path, values, keys, expected):
    assert numbers(tmp_path, values, **keys) == expected


def test_an_ambiguous_number_is_refused_with_its_line(tmp_path):
    with pytest.raises(UserError, match=r"line 3, column 'n': '1,234' could be a decimal"):
        numbers(tmp_path, ["12", "1,234"])
    with pytest.raises(UserError, match=r"'1\.234' could be a decimal"):
        numbers(tmp_path, ["12", "1.234"], separator=";")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a\tb\n", "no rows"),
        (b"a\tb\ta\n1\t2\t3\n", "duplicate column 'a'"),
        (b"a,b\n1,2\n3,4\n5,6,7\n", "line 4: 3 values stand under 2 headers"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0\0\x08", "not a text table"),
    ],
)
def test_bad_tables(tmp_path, content, message):
    (tmp_path / "t.txt").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / "t.txt", ["a", "b"])


def test_a_line_break_within_quotes_is_a_space(tmp_path):
    (tmp_path / "t.csv").write_text('sample,"CD4\nT cells",note\ns1,1,"thawed,\n  twice"\ns2,2\ns3,3,\n')
    frame = read_table(tmp_path / "t.csv", ["sample"]).frame
    assert frame["CD4 T cells"].to_dict() == {3: "1", 5: "2", 6: "3"}
    assert frame["note"][3] == "thawed, twice"


def test_quoted_commas_do_not_separate_a_table_of_spaces(tmp_path):
    (tmp_path / "t.txt").write_text('"genes" "umis"\n"c1" "3,242" "5,024"\n"c2" "2,731" "7,884"\n')
    assert read_table(tmp_path / "t.txt", []).frame["umis"].tolist() == ["5,024", "7,884"]


NOTE = st.sampled_from(["", "fine", "fine", "fine", '"', '"low yield', '5" dish', 'said "so"', '"a" b'])


@SEEDED
@given(notes=st.lists(NOTE, min_size=2, max_size=12), place=st.integers(1, 3), separator=st.sampled_from("\t,;"))
def test_stray_quotes_lose_no_row(tmp_path, notes, place, separator):
    rows = [["sample", "type", "age"], *([f"s{n}", "T", "1"] for n in range(len(notes)))]
    lines = [
        separator.join([*row[:place], note, *row[place:]]) for row, note in zip(rows, ["note", *notes], strict=True)
    ]
    (tmp_path / "t.txt").write_text("\n".join(lines) + "\n")
    try:
        frame = read_table(tmp_path / "t.txt", rows[0]).frame
    except UserError as error:
        assert lines[int(re.search(r"line (\d+): a quotation mark", str(error))[1]) - 1].count(f'{separator}"')
    else:
        assert frame[rows[0]].to_numpy().tolist() == rows[1:]


LABEL = st.text("abNA01e.,;|\t \"'-éµ", min_size=1, max_size=8).map(str.strip).filter(bool)


@SEEDED
@given(
    rows=st.lists(st.lists(LABEL, min_size=3, max_size=3), min_size=1, max_size=8),
    separator=st.sampled_from("\t,;"),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "My table\n", "# made on 1,2;3\n\n"]),
)
def test_any_labels_come_back_unchanged(tmp_path, rows, separator, newline, encoding, title):
    (tmp_path / "t.txt").write_bytes((title + written([ROWS[0], *rows], separator, newline)).encode(encoding))
    assert read_table(tmp_path / "t.txt", ROWS[0]).frame.to_numpy().tolist() == rows


@SEEDED
@given(form=st.sampled_from(list(FORMS)), ending=st.sampled_from(["txt", "txt.gz", "xlsx"]), seed=st.integers(0, 10**6))
def test_damage_gives_a_table_or_a_message(tmp_path, form, ending, seed):
    rng = np.random.default_rng(seed)
    content = bytearray(gzip.compress(FORMS[form]) if ending == "txt.gz" else FORMS[form])
    for place in rng.integers(len(content), size=rng.integers(4)):
        content[place] = rng.integers(256)
    (tmp_path / f"t.{ending}").write_bytes(content[: rng.integers(len(content) + 1)])
    with contextlib.suppress(UserError):
        table = read_table(tmp_path / f"t.{ending}", ROWS[0])
        assert table.numbers(*table.frame.columns).shape == table.frame.shape
