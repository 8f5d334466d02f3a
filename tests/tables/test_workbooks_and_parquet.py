"""Workbooks made by openpyxl, and Parquet made by PyArrow."""

import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import boundwise as bw


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_a_sheet_keeps_its_types_and_every_digit(tmp_path, estimate_file):
    day = datetime.date(2024, 2, 1)
    rows = [
        [],
        [None, "Run 7"],
        [None, "id", "day", "year", "region", "mixed", " X ", "se"],
        [None, "007", day, 1991, "NA", 1e-12, 1.2345678912345e-12, 1.234],
        [],
        [None, "1E3", day, 1992, 5, "text", "−0,5", "0,5"],
    ]
    save_workbook(tmp_path / "data.XLSX", Notes=[["read me"]], Data=rows)
    result = estimate_file(None, "data.XLSX").collect()
    assert result[:, :7].rows() == [
        ("007", day, 1991, "NA", "1e-12", 1.2345678912345e-12, 1.234),
        ("1E3", day, 1992, "5", "text", -0.5, 0.5),
    ]


def test_times_and_durations_are_carried(tmp_path, estimate_file):
    time, long, short = datetime.time(9, 10), *(datetime.timedelta(hours=h) for h in (36, -0.25))
    born = datetime.date(1900, 6, 1), datetime.date(1980, 6, 1)
    rows = [
        [None, "at", "live", "late", "lost", "born", "x", "se"],
        [None, time, long, time, long, born[0], 1, 1],
        [None, time, short, "later", 0.5, born[1], 1, 1],
    ]
    save_workbook(tmp_path / "data.xlsx", Data=rows)
    for name in "out.csv", "out.xlsx":
        bw.tables.write(estimate_file(None, "data.xlsx"), tmp_path / name)
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[1].startswith("09:10:00,36:00:00,9:10:00,36:00:00,1900-06-01,1,")
    assert lines[2].startswith("09:10:00,-0:15:00,later,0.5,1980-06-01,1,")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1][:2] == (time, long)


def test_only_text_cells_can_have_a_thousands_point(tmp_path, estimate_file):
    save_workbook(tmp_path / "a.xlsx", S=[["x", "se"], [1.234, "0,5"], ["1.234", "0,5"]])
    with pytest.raises(ValueError, match=r"row 3, column 'x': '1.234' is ambiguous"):
        estimate_file(None, "a.xlsx").collect()
    result = estimate_file(None, "a.xlsx", {"decimal": "comma"}).collect()
    assert result["x"].to_list() == [1.234, 1234]


def test_sheets_are_chosen_by_name_when_several_fit(tmp_path, estimate_file):
    sheets = {name: [["x", "se"], [x, 1]] for name, x in [("May", 1), ("June", 2)]}
    save_workbook(tmp_path / "a.xlsx", **sheets)
    assert estimate_file(None, "a.xlsx", {"sheet": "june"}).collect()["x"].to_list() == [2]
    with pytest.raises(ValueError, match=r"'May', 'June' all fit.*--sheet"):
        estimate_file(None, "a.xlsx").collect()
    with pytest.raises(ValueError, match=r"no sheet 'July'. It has 'May', 'June'"):
        estimate_file(None, "a.xlsx", {"sheet": "July"}).collect()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("<0.05", "'<0.05' is a censored"),
        (True, "'true' is not"),
        (datetime.date(2024, 2, 1), ".*not"),
    ],
)
def test_a_bad_cell_is_named_by_its_sheet_and_row(tmp_path, estimate_file, cell, message):
    save_workbook(tmp_path / "a.xlsx", S=[[], ["Title"], ["x", "se"], [1, 1], [], [cell, 1]])
    with pytest.raises(ValueError, match=f"a.xlsx, sheet 'S', row 6, column 'x': {message}"):
        estimate_file(None, "a.xlsx").collect()


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path, estimate_file):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", " "
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="runs to row 1,048,576 and column 16,384"):
        estimate_file(None, "a.xlsx").collect()


def test_a_parquet_folder_is_read_in_order_with_its_keys(tmp_path, estimate_file):
    for site, part in [("007", 2), ("007", 10), ("b%2Fc", 1)]:
        folder = tmp_path / "data" / f"site={site}"
        folder.mkdir(parents=True, exist_ok=True)
        table = pa.table({"x": [part], "se": pa.array([1], pa.float32()), "tags": [["a"]]})
        pq.write_table(table, folder / f"part.{part}.parquet")
    (tmp_path / "data" / "_SUCCESS").touch()
    result = estimate_file(None, "data").collect()
    assert result.select("site", "estimate", "tags").rows() == [
        ("007", 2, ["a"]),
        ("007", 10, ["a"]),
        ("b/c", 1, ["a"]),
    ]
    with pytest.raises(ValueError, match="would change the input"):
        bw.tables.write(estimate_file(None, "data"), tmp_path / "data" / "out.parquet")
    with pytest.raises(ValueError, match="CSV cannot hold the column 'tags'"):
        bw.tables.write(estimate_file(None, "data"), tmp_path / "out.csv")

    pq.write_table(pa.table({"x": [1.0]}), folder / "part.2.parquet")
    with pytest.raises(ValueError, match=r"part.2.parquet has other columns"):
        estimate_file(None, "data").collect()


def test_a_damaged_page_is_blamed_on_the_input(tmp_path, estimate_file):
    pq.write_table(pa.table({"x": [1, 2], "se": [1, 1]}), tmp_path / "a.parquet")
    content = (tmp_path / "a.parquet").read_bytes()
    result = estimate_file(content[:4] + b"\xff" * 20 + content[24:], "a.parquet")
    with pytest.raises(ValueError, match=r"a.parquet cannot be read as Parquet"):
        bw.tables.write(result, tmp_path / "out.csv")


def test_parquet_rows_are_counted_from_one(tmp_path, estimate_file):
    pq.write_table(pa.table({"x": [1, 2], "se": [1, -1]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"a.parquet, row 2"):
        estimate_file(None, "a.parquet").collect()
