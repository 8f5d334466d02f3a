"""Each output is read back by a library other than the one that wrote it."""

import csv
import gzip
import json
import os

import openpyxl
import pyarrow.parquet as pq
import pytest

import boundwise as bw
from boundwise.tables._files import workbook

pytestmark = pytest.mark.usefixtures("small_blocks")

NOTES = ["007", "1E3", "Zürich", 'a, "b"\nc', "http://a.example", "<r><t>b</t></r>"] * 6
VALUES = [(i + 1) / 7 for i in range(len(NOTES))]
CONTENT = "note;x;se\n" + "".join(
    '"{}";{};1\n'.format(note.replace('"', '""'), repr(x).replace(".", ","))
    for note, x in zip(NOTES, VALUES, strict=True)
)


def read_sheet(path):
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_text(path, opener=open, **options):
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        return [row | {"x": float(row["x"])} for row in csv.DictReader(file, **options)]


READERS = {
    "out.csv": read_text,
    "out.csv.gz": lambda path: read_text(path, gzip.open),
    "out.tsv": lambda path: read_text(path, delimiter="\t"),
    "OUT.XLSX": read_sheet,
    "out.parquet": lambda path: pq.read_table(path).to_pylist(),
    "out.json": lambda path: json.loads(path.read_bytes()),
}


@pytest.mark.parametrize("name", READERS)
def test_text_stays_text_and_numbers_keep_their_digits(estimate_file, tmp_path, name):
    bw.tables.write(estimate_file(CONTENT), tmp_path / name)
    rows = READERS[name](tmp_path / name)
    assert [row["note"] for row in rows] == NOTES
    exact = pytest.approx(VALUES, rel=1e-15 if "XLSX" in name else 0, abs=0)  # 16 digits a cell
    assert [row["x"] for row in rows] == exact
    assert [float(row["mle"]) for row in rows] == exact

    bw.tables.write(estimate_file("x,se\n"), tmp_path / name)
    assert READERS[name](tmp_path / name) == []


def test_a_cell_that_begins_like_a_formula_is_text_in_a_workbook(estimate_file, tmp_path):
    result = estimate_file("=A1,x,se\n=1+1,1,1\n{=A1},1,1\n")
    bw.tables.write(result, tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in cells] == [("=A1", "s"), ("=1+1", "s"), ("{=A1}", "s")]
    with pytest.warns(bw.tables.TableWarning, match="for a formula. Write .xlsx"):
        bw.tables.write(result, tmp_path / "out.csv")


@pytest.mark.parametrize("name", READERS)
def test_a_late_error_leaves_the_old_output_and_nothing_else(estimate_file, tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match="censored"):
        bw.tables.write(estimate_file(CONTENT + "last;<1;1\n"), tmp_path / name)
    assert (tmp_path / name).read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == sorted(["data.csv", name])


def test_ctrl_c_leaves_nothing(estimate_file, tmp_path):
    blocks = []

    def interrupt_third_block(done):
        blocks.append(done)
        if len(blocks) == 3:
            raise KeyboardInterrupt

    result = estimate_file(CONTENT, reading={"progress": interrupt_third_block})
    with pytest.raises(KeyboardInterrupt):
        bw.tables.write(result, tmp_path / "out.csv")
    assert os.listdir(tmp_path) == ["data.csv"]


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_replaced(estimate_file, tmp_path, link):
    result, target = estimate_file(CONTENT), tmp_path / ("other.csv" if link else "data.csv")
    if link:
        link(tmp_path / "data.csv", target)
    with pytest.raises(ValueError, match="would change the input"):
        bw.tables.write(result, target)


def test_a_nul_in_the_header_does_not_reach_arrow(estimate_file, tmp_path):
    bw.tables.write(estimate_file("id\0,x,se\na,1,1\n"), tmp_path / "out.parquet")
    assert pq.read_schema(tmp_path / "out.parquet").names[0] == "id"


def test_a_private_output_stays_private(estimate_file, tmp_path):
    (tmp_path / "out.csv").touch(mode=0o600)
    bw.tables.write(estimate_file(CONTENT), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


def test_what_cannot_be_written_is_refused(estimate_file, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 10)
    for name, error, message in [
        ("out.xlsx", ValueError, "at most 10 rows"),
        ("out.doc", ValueError, "End it in .csv"),
        ("absent/out.csv", OSError, "cannot be written: No such.*absent.out.csv"),
    ]:
        with pytest.raises(error, match=message):
            bw.tables.write(estimate_file(CONTENT), tmp_path / name)
    assert os.listdir(tmp_path) == ["data.csv"]
