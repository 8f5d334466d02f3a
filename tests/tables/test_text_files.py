"""Delimited text, as people and programs save it."""

import csv
import gzip
import io

import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import boundwise as bw
from boundwise.tables._files import text

CLEAN = "site,x,se\nZürich,-0.5,1\n007,1.25,0.5\n1E3,1234.5,2\n"
SEMICOLONS = "site;x;se\nZürich;-0,5;1\n007;1,25;0,5\n1E3;1234,5;2\n"
SAME_AS_CLEAN = {
    "clean": CLEAN,
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace("1234,5", "1\u00a0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": 'site,x,se\nZürich,"-0,5",1\n007,"1,25","0,5"\n1E3,"1234,5",2\n',
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": 'Results for x and se, in "full\n\n' + CLEAN,
    "padded title": "Run 7;;\n;;\nx;Absorbance;\n" + SEMICOLONS,
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after the data only": CLEAN.replace("\n", ",\n").replace("se,", "se"),
    "header in capitals": CLEAN.replace("site,x,se", "site, X ,SE "),
    "Unicode minus": CLEAN.replace("-", "−"),
    "full-width digits": CLEAN.replace("-0.5", "－０．５"),
    "spaces around numbers": CLEAN.replace("1.25", " +1.25 "),
}
SEEDED = settings(
    max_examples=120,
    derandomize=True,
    deadline=2000,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_as_really_saved_reads_like_a_clean_one(estimate_file, content):
    result = estimate_file(content).collect()
    assert result.columns[3] == "estimate"
    assert result[:, :4].rows() == [
        ("Zürich", -0.5, 1.0, -0.5),
        ("007", 1.25, 0.5, 1.25),
        ("1E3", 1234.5, 2.0, 1234.5),
    ]


@pytest.mark.parametrize(
    "gap", ["", " ", "NA", "n/a", "NaN", "null", "#N/A", "#DIV/0!", "-", "—", "."]
)
def test_a_missing_value_blanks_its_own_row_only(estimate_file, gap):
    with pytest.warns(bw.tables.TableWarning, match=r"1 of 3 rows.*line 3"):
        result = estimate_file(f"x,se\n1,1\n{gap},1\n3,1\n", side="upper").collect()
    assert result["estimate"].to_list() == [1, None, 3]
    assert set(result.row(1)[2:]) == {None}


@pytest.mark.parametrize(
    ("content", "decimal", "expected"),
    [
        ('x,se\n"1,234",1\n', "point", 1234),
        ('x,se\n"1,234",1\n', "comma", 1.234),
        ("x;se\n1.234;1\n", "comma", 1234),
        ("x;se\n1.234;0.5\n", None, 1.234),
        ("x;se\n1,234;1\n", None, 1.234),
        ("x\tse\n1,234\t0,5\n", None, 1.234),
        ("x,se\n1.234,1\n", None, 1.234),
        ('x,se\n"0,234",1\n', None, 0.234),
        ('x,se\n"1,234,567",1\n', None, 1234567),
    ],
)
def test_a_doubtful_mark_is_settled_by_the_file_or_the_user(
    estimate_file, content, decimal, expected
):
    assert estimate_file(content, reading={"decimal": decimal}).collect()["x"][0] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,se\n1,1\n<0.05,1\n", r"data.csv, line 3, column 'x': '<0.05' is a censored.*raw read"),
        ("x,se\nn.d.,1\n", "censored"),
        ('X,se\n0.5,1\n"1,234",1\n', r"line 3, column 'X': '1,234' is ambiguous.*--decimal"),
        ("x;se\n1.234;0,5\n", "'1.234' is ambiguous"),
        ("x;se;other\n1,234;1;0.5\n", "'1,234' is ambiguous"),
        ("x,se\n1,about 2\n", r"line 2, column 'se': 'about 2' is not a number"),
        ("x,se\n10²,1\n", "not a number"),
        ("x,se\n1 2,1\n", "not a number"),
        ('x,se\n"1,2,3",1\n', "not a number"),
        ("title\n\nx,se\n\n1,1\n1,0\n", r"se must be positive.*data.csv, line 6"),
        ('note,x,se\n"two\nlines",1,1\nb,inf,1\n', "line 4"),
        ("x,sse\n1,1\n", r"no column is named 'se'. Did you mean 'sse'\?"),
        ("x,se,x\n1,1,1\n", r"'x' more than once \(columns 1 and 3\)"),
        ("x,Se,SE\n1,1,1\n", "could be any of 'Se', 'SE'"),
        ("x,se,lower\n1,1,1\n", "overwrite the column 'lower'.*--prefix"),
        ("x,se\n1,5,0,2\n", "line 2: the header has 2 columns, but '0' comes after"),
        ('x,se,note\n1,1,"open\n2,1,b\n', "line 2: a quoted cell is not closed"),
        ("", "is empty"),
        ("x" * (1 << 21), "a line of more than"),
        ("x,se" + "," * 9000 + "\n" * 9000, "far shorter than the header"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (b"x,se\n\x81\x8d\xff,1\n", "not text in one encoding"),
        (b"PK\3\4\x81\x8d\xff", "If it is a workbook"),
    ],
    ids=lambda case: ascii(case[:25]),
)
def test_bad_content_gets_a_message_with_its_place(estimate_file, content, message):
    with pytest.raises(ValueError, match=message):
        estimate_file(content).collect()


def test_a_named_encoding_is_used(estimate_file):
    content = "site,x,se\nМосква,1,1\n".encode("cp1251")
    assert estimate_file(content, reading={"encoding": "cp1251"}).collect()[0, 0] == "Москва"


def test_odd_headers_and_cells_stay_as_typed(estimate_file):
    content = ',"Mass\n(g)",^.*$,*,se\n1,2,12" pipe, padded ,1\n2,3\n'
    with pytest.warns(bw.tables.TableWarning):
        result = estimate_file(content, value="mass (g)").collect()
    assert result.columns[:5] == ["column_1", "Mass\n(g)", "^.*$", "*", "se"]
    assert result[:, :5].rows() == [("1", 2, '12" pipe', " padded ", 1), ("2", 3, None, None, None)]


def test_one_column_may_have_decimal_commas(estimate_file):
    assert estimate_file("x\n0,5\n1,25\n", se=1).collect()["x"].to_list() == [0.5, 1.25]


def test_a_header_alone_gives_an_empty_table(estimate_file):
    assert estimate_file("x,se\n").collect().shape == (0, 8)


def test_a_row_of_totals_is_pointed_out(estimate_file):
    with pytest.warns(bw.tables.TableWarning, match="line 3 begins with 'Total'"):
        estimate_file("id,x,se\na,1,1\nTotal,1,1\n").collect()


@pytest.mark.usefixtures("small_blocks")
def test_many_blocks_give_one_warning_that_names_the_worst_line(estimate_file):
    values = [1.0] * 100
    values[10], values[60], values[90] = -6, -9, -7
    content = "x,se\n" + "".join(f"{x},1\n" for x in values)
    with pytest.warns(bw.ConflictWarning, match="line 62") as caught:
        blocks = list(estimate_file(content, within=bw.AtLeast(0)).blocks())
    assert len(caught) == 1
    assert len(blocks) > 5
    assert pl.concat(blocks)["x"].to_list() == values


@pytest.mark.usefixtures("small_blocks")
def test_a_late_value_in_a_nameless_column_is_not_dropped(estimate_file):
    with pytest.raises(ValueError, match="line 52: 'late' is in column 3"):
        estimate_file("x,se,\n" + "1,1,\n" * 50 + "1,1,late\n").collect()


@pytest.mark.usefixtures("small_blocks")
@SEEDED
@given(
    notes=st.lists(st.text('ab0 ,;\t"\né=', max_size=8), min_size=1, max_size=20),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_csv_writes_comes_back_with_the_right_line_numbers(
    estimate_file, notes, separator, quoting
):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, quoting=quoting)
    writer.writerows([("note", "x", "se"), *((note, i, 1) for i, note in enumerate(notes))])
    result = estimate_file(stream.getvalue(), reading={"encoding": "utf-8"}).collect()
    assert result["note"].fill_null("").to_list() == notes
    assert result["estimate"].to_list() == pytest.approx(range(len(notes)))

    line = stream.getvalue().count("\n") + 1
    writer.writerow(("last", "bad", 1))
    with pytest.raises(ValueError, match=f"line {line}, column 'x'"):
        estimate_file(stream.getvalue(), reading={"encoding": "utf-8"}).collect()


@SEEDED
@given(
    lines=st.lists(st.text('a  ,,"', max_size=7), min_size=1, max_size=4),
    separator=st.sampled_from(", "),
    padded=st.booleans(),
)
def test_the_quick_splitter_agrees_with_the_careful_one_or_declines(lines, separator, padded):
    layout = text._Layout(list("abc"), separator, padded or separator == " ", 1)
    lines = [line + "\n" for line in lines]
    quick = text._split_regular("".join(lines), layout, dict.fromkeys("012", pl.String))
    if quick is not None and quick.height == len(lines):
        careful, _, _ = text._split_carefully(lines, [], layout, 1, "file")
        assert quick.rows() == list(map(tuple, careful))


PIECES = [
    *b'x se 1 0.5 - e9 , ; " " < NA'.split(),
    b" ",
    b"\t",
    b"\n",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@SEEDED
@given(
    start=st.sampled_from([b"", b"x,se\n", b"a;x;se\n1;", b"x se\n", b"\xff\xfe", b"\x1f\x8b"]),
    rest=st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=25),
    name=st.sampled_from(["data.csv"] * 6 + ["data.xlsx", "data.parquet"]),
)
@example(start=b"x,se\n", rest=[b'"'], name="data.csv")
def test_any_bytes_give_a_result_or_a_message_that_names_the_file(estimate_file, start, rest, name):
    try:
        outcome = estimate_file(start + b"".join(rest), name).collect().columns
    except ValueError as error:
        outcome = str(error)
    assert (name if isinstance(outcome, str) else "estimate") in outcome
