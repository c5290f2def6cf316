"""The reader gives a clean file's values for files as people save them, or names what is unclear."""

import json
import zipfile
from datetime import date, datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ridgewalk as rw
from ridgewalk.cli.writing import write_sheet
from ridgewalk.tables.layout import Layout
from ridgewalk.tables.table import Table

X, Y = [1.5, -2.25, 1300.5, 4.0], [10.0, 20.5, 0.125, 7.0]
ROWS = "1.5,10\n-2.25,20.5\n1300.5,0.125\n4,7\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content, *names, verbatim=False, **dialect):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = Table(path, names, Layout(**dialect), verbatim=verbatim)
        columns = [table.column(position) for position in table.find(names, by_number=True)]
        read.lines = table.lines.tolist()
        return [column.read(column.kind) for column in columns]

    return read


def column_of(*cells, separator=";"):
    return f"n{separator}x\n" + "".join(f'{n}{separator}"{cell}"\n' for n, cell in enumerate(cells))


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return (tmp_path / "book.xlsx").read_bytes()


SAME = {
    "clean": "x,y\n" + ROWS,
    "old Mac line ends": ("x,y\n" + ROWS).replace("\n", "\r"),
    "tabs": ("x,y\n" + ROWS).replace(",", "\t"),
    "spaces under a commented header": "# x  y\n" + ROWS.replace(",", "   "),
    "decimal commas": "x; y\n" + ROWS.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'x,y\n"1,5",10\n"-2,25","20,5"\n"1.300,5","0,125"\n4,7\n',
    "thousands and brackets": 'x,y\n1.5,10\n(2.25),20.5\n"1,300.5",.125\n4.0,7e0\n',
    "typography": "x;y\n１,５;10\n−2,25;20,5\n1\u00a0300,5;0,125\n4;7\n",
    "trailing minus": "x,y\n" + ROWS.replace("-2.25", "2.25-"),
    "title, gap and units": 'Run 7, "cold" start\n\nX ,Y\n(ms),(V)\n\n' + ROWS,
    "bare units": "x,y\ns,m/s\n" + ROWS,
    "units in the names": "x (mm),Y [V]\n" + ROWS,
    "settings above that name a column": "y,25\nRate,1000\nGain,2\nx,y\n" + ROWS,
    "group names": "Inputs,Outputs\nx,y\n" + ROWS,
    "declared separator": "sep=;\nx;y\n" + ROWS.replace(",", ";"),
    "fence": "```csv\nx,y\n" + ROWS + "```\n",
    "Markdown": "| x | y |\n|---|--:|\n" + "".join(f"| {x} | {y} |\n" for x, y in zip(X, Y, strict=True)),
    "trailing separators": "x,y\n" + ROWS.replace("\n", ",\n") + ",,\n  \n",
    "totals and a footnote": "x,y\n" + ROWS + "Total,37.625\n\nSource: our lab\n",
    "totals under labels": "id,x,y\na,1.5,10\nb,-2.25,20.5\nc,1300.5,0.125\nd,4,7\nSum,1303.75,37.625\n",
    "a stale mean under a label": "id,day,kind,x,y\n"
    + "".join(f"{n},3,a,{x},{y}\n" for n, (x, y) in enumerate(zip(X, Y, strict=True)))
    + ",,Mean,1,2\n",
    "totals with no label": "id,x,y\na,1.5,10\nb,-2.25,20.5\nc,1300.5,0.125\nd,4,7\n,1303.75,37.625\n",
    "two files joined": "x,y\n1.5,10\n-2.25,20.5\nx,y\n# second day, 9, 9\n1300.5,0.125\n4,7\n",
    "spaces in names, lined up": "x (mm)   y [k N]\n" + ROWS.replace(",", " "),
    "prose that holds the names": "# x and y of run seven\n% x y\n" + ROWS.replace(",", " "),
    "units after a comma": '"x, mm";"y, V"\n' + ROWS.replace(",", ";"),
    "names under two other rows": "Price,y\nTicker,ACME\nx,\n" + ROWS,
    "tabs that line up": "x\ty\n" + ROWS.replace(",", "\t\t"),
    "settings below": "x,y\n" + ROWS + "\nSample,water\nScan rate,600\n\nLamp,on\n",
    "a remark beside the units": "x,y,note\n(s),(V),checked\n" + ROWS.replace("\n", ",checked\n"),
    "UTF-16 with no mark": ("x (°C),y\n" + ROWS).encode("utf-16-le"),
    "UTF-16": ("x\ty\n" + ROWS.replace(",", "\t")).encode("utf-16"),
    "byte-order mark": ("x,y\n" + ROWS).encode("utf-8-sig"),
}


@pytest.mark.parametrize("verbatim", [False, True])
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, content, verbatim):
    assert_array_equal(read(content, "x", "y", verbatim=verbatim), [X, Y])
    if isinstance(content, str):
        lines = read.lines
        assert_array_equal(read(content.replace("\n", "\r\n"), "x", "y", verbatim=verbatim), [X, Y])
        assert read.lines == lines


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        *(("cp1252", h) for h in ("T (°C),d (µm)", "Höhe,Größe", "Année,Température", "Año,Producción")),
        *(("cp932", h) for h in ("平均気温,y", "温度,収率", "日付,売上")),
        ("gbk", "时间,温度"),
        ("utf-8", "Température,y"),
    ],
)
def test_a_few_words_above_many_digits_tell_the_encoding(read, encoding, header):
    assert_array_equal(read(f"{header}\n{ROWS * 20}".encode(encoding), *header.split(",")), [X * 20, Y * 20])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down(read, encoding):
    assert read(("n;x\n" + "1,5;tea\n" * 2000 + "2;Café\n").encode(encoding), "x")[0][-1] == "Café"


def test_an_encoding_can_be_named(read):
    content = f"Выход,y\n{ROWS}".encode("cp1251")
    with pytest.raises(ValueError, match="--encoding"):
        read(content, "Выход")
    assert_array_equal(read(content, "Выход", encoding="cp1251"), [X])


def test_columns_by_number_without_a_header(read):
    assert_array_equal(read("2,1\n" + ROWS, "1", "2"), [[2, *X], [1, *Y]])
    assert_array_equal(read("a,b\n(s),(m)\n" + ROWS, "1", "2"), [X, Y])
    assert_array_equal(read("# measured on the old bench\n" + ROWS.replace(",", " "), "1", "2"), [X, Y])


def test_one_column_of_decimal_commas(read):
    assert_array_equal(read("x\n1,5\n2,25\n", "x"), [[1.5, 2.25]])


def test_years_as_column_names(read):
    assert_array_equal(read("Our survey\nland,2019,2020\na,1,2\nb,3,4\n", "2019", "2020"), [[1, 3], [2, 4]])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "2.5", "5,678.9"], [1234, 2.5, 5678.9]),
        (["2014*", "1.5†", "1"], [2014, 1.5, 1]),
        (["1'234.5", "12,34,567.0"], [1234.5, 1234567]),
        (["1.2×10^3", "5 x 10^-1"], [1200, 0.5]),
        (["45%", "7.5 %"], [45, 7.5]),
        (["$1,200.50", "-$3.10"], [1200.5, -3.1]),
        (["1.5", "2.5", "3 kg"], [1.5, 2.5, np.nan]),
        (["1.5", "2.5", "10²", "inf"], [1.5, 2.5, np.nan, np.nan]),
        (["-1.5", "(2.5)", "3"], [-1.5, np.nan, 3]),
        (["0:01:30", "1:00:00.5"], [90, 3600.5]),
        (["1.5D+02", "***", "#DIV/0!", "n/a"], [150, np.nan, np.nan, np.nan]),
        (["-0:30:00", "36:00:00"], [-1800, 129_600]),
        (["12:10 AM", "11:40 am", "12:00:30 PM", "1:10 p.m."], [600, 42_000, 43_230, 47_400]),
        (["1.5", "2.5 p", ":", "3.5 e", "4.5"], [1.5, np.nan, np.nan, np.nan, 4.5]),
        (["5mL", "7.5mL"], [5, 7.5]),
        ([*"123456789", "200", "999.99"], [*range(1, 10), 200, 999.99]),
        (["-500", "-999", "100", "900"], [-500, -999, 100, 900]),
    ],
)
def test_number_spellings(read, cells, expected):
    assert_array_equal(read(column_of(*cells), "x"), [expected])


def test_a_mark_that_could_be_either_is_asked_about(read):
    content = column_of("1.234", "987")
    with pytest.raises(ValueError, match=r"line 2: '1.234' in 'x' could be 1.234 or 1234.*--decimal"):
        read(content, "x")
    assert_array_equal(read(content, "x", decimal=","), [[1234, 987]])
    assert_array_equal(read(content, "x", decimal="."), [[1.234, 987]])


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y"],
        *["%d %b %Y", "%B %d, %Y", "%a, %d %b %Y", "%Y%m%d", "%Y年%m月%d日"],
    ],
)
@pytest.mark.parametrize("clock", ["", " %H:%M:%S", " %I:%M:%S %p", "T%H:%M:%SZ"])
def test_date_spellings(read, spelling, clock):
    step = timedelta(days=5, hours=7 * bool(clock), seconds=bool(clock))
    moments = [datetime(2024, 1, 3) + step * n for n in range(9)]
    content = column_of(*(moment.strftime(spelling + clock) for moment in moments), separator=",")
    assert read(content, "x")[0].tolist() == moments


@pytest.mark.parametrize(
    "spelling",
    [
        "2020010615",
        "202001061500",
        "20200106T150000Z",
        "Mon Jan  6 10:00:00 EST 2020",
        "6 janv. 2020 15:00:00:000",
        "2020-01-06 16:00 CET",
    ],
)
def test_other_spellings_of_a_moment(read, spelling):
    assert read(column_of(spelling, separator=","), "x")[0].tolist() == [datetime(2020, 1, 6, 15)]


def test_months_as_excel_shows_them(read):
    assert read(column_of("Dec-99", "Jan-00"), "x")[0].tolist() == [
        datetime(1999, 12, 1),
        datetime(2000, 1, 1),
    ]
    with pytest.raises(ValueError, match="a day or a year"):
        read(column_of("Jan-20", "Jan-21", "Jan-22"), "x")


def test_a_first_row_without_numbers_is_still_data(read):
    assert_array_equal(read("x,y\nn/a,NaN\n1.5,2\n", "y"), [[np.nan, 2]])
    assert_array_equal(read("x,y\nPd,failed\nNi,2\nCu,3\n", "y"), [[np.nan, 2, 3]])


def test_names_spread_over_two_rows(read):
    assert_array_equal(
        read("Day,Heat,\n,Max,Min\n1,5,2\n2,6,3\n", "day", "max", "min"), [[1, 2], [5, 6], [2, 3]]
    )


def test_zones_are_brought_to_utc(read):
    (moments,) = read(column_of("2024-03-31T01:30+01:00", "2024-03-31T03:30+02:00"), "x")
    assert moments.tolist() == [datetime(2024, 3, 31, 0, 30), datetime(2024, 3, 31, 1, 30)]


@pytest.mark.parametrize(
    ("cells", "message", "order", "first"),
    [
        (["01/02/2024", "01/03/2024"], "day or its month first.*--dates", "mdy", date(2024, 1, 2)),
        (["24/01/30", "24/01/31", "24/02/01"], "year first or last.*--dates", "ymd", date(2024, 1, 30)),
        (["13/01/2024", "01/14/2024"], "Write them one way", "dmy", date(2024, 1, 13)),
        (["2024-11-01", "2024-12-01", "13/01/2024"], "swapped", "dmy", date(2024, 11, 1)),
    ],
)
def test_unclear_dates_are_asked_about(read, cells, message, order, first):
    with pytest.raises(ValueError, match=f"line .*{message}"):
        read(column_of(*cells), "x")
    assert read(column_of(*cells), "x", dates=order)[0][0] == np.datetime64(first)


@pytest.mark.parametrize(
    ("cells", "since", "years"),
    [
        (["31/12/49", "31/01/50"], 1920, [1949, 1950]),
        (["Nov-49", "Dec-49", "Jan-50"], 2000, [2049, 2049, 2050]),
        (["15 Jan 25", "15 Jan 49", "15 Jan 2049"], 1920, [1925, 1949, 2049]),
    ],
)
def test_a_year_of_two_digits_that_would_lie_far_ahead_is_asked_about(read, cells, since, years):
    with pytest.raises(ValueError, match=r"could be in 1949 or 2049.*--since"):
        read(column_of(*cells), "x")
    assert [moment.year for moment in read(column_of(*cells), "x", since=since)[0].tolist()] == years


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["22:00:00", "23:00:00", "0:00:00", "1:00:00"], [22, 23, 24, 25]),
        (["11:00 PM", "1:00 AM"], [23, 25]),
        (["2:00:00", "1:00:00", "23:00:00"], [26, 25, 23]),
        ([f"{hour % 24}:00:00" for hour in range(0, 60, 6)], range(0, 60, 6)),
    ],
)
def test_times_that_pass_midnight_are_asked_about(read, cells, hours):
    with pytest.raises(ValueError, match="--midnight next-day"):
        read(column_of(*cells), "x")
    assert_array_equal(read(column_of(*cells), "x", midnight="next-day")[0] / 3600, hours)
    assert_array_equal(read(column_of(*cells), "x", midnight="same-day")[0] / 3600, np.mod(hours, 24))


@pytest.mark.parametrize(
    "hours", [[1, 16], [*range(17), *range(17)], [20, 3, 1, 22, 9, 2, 15, 14], [30, 2, 4], [16, 8, 4, 1]]
)
def test_durations_and_series_that_start_over_stay_as_written(read, hours):
    assert_array_equal(read(column_of(*(f"{hour}:00:00" for hour in hours)), "x")[0] / 3600, hours)


def test_labels_keep_their_meaning(read):
    cells = ["Pd", "Pd", "Pd", "PD.", " Pd ", "Na", "none", "NA", "CO", "CO", "Co", "Co", "e\u0301", "mean"]
    expected = ["Pd"] * 5 + ["Na", "none", None, "CO", "CO", "Co", "Co", "é", "mean"]
    assert read(column_of(*cells), "x")[0].tolist() == expected


def test_levels_that_are_mostly_numbers_are_labels(read):
    cells = ["0", "1", "2", "3+"] * 3
    assert read(column_of(*cells), "x")[0].tolist() == cells


def test_choices_called_mean_and_sum_are_data(read):
    content = "pool,y\nmax,1\nmean,2\nmax,5\nsum,3\nmean,4\nmin,9\n"
    assert_array_equal(read(content, "pool", "y")[1], [1, 2, 5, 3, 4, 9])


def test_lines_count_gaps_and_cells_of_several_lines(read):
    read('Title\nx,note\n1,"two\nlines"\n\n2,a\n3,b', "x")
    assert read.lines == [3, 6, 7]


def test_a_long_file_changes_far_down(read):
    (x,) = read("x,y\n" + "0.5,1\n" * 3000 + '"1,234.5",2,\noops,3\n0.1234567890123456789,4\n', "x")
    assert_array_equal(x[-4:], [0.5, 1234.5, np.nan, 0.1234567890123456789])


@pytest.mark.parametrize(
    ("encoding", "declared", "end"),
    [
        ("utf-8", None, "\r\n"),
        ("cp1252", None, "\r"),
        ("utf-16", None, "\n"),
        ("utf-16-le", "utf-16", "\r\n"),
    ],
)
def test_a_file_of_several_pieces_keeps_every_digit_and_its_late_accents(read, encoding, declared, end):
    x = np.random.default_rng(0).normal(size=6000) * 1e-5
    labels = ["plain"] * 5999 + ["café crème à 5 °C"]
    rows = [f"{value!r},{label}" for value, label in zip(x.tolist(), labels, strict=True)]
    content = end.join(["x,kind", *rows, "1,after the end"]).encode(encoding)
    numbers, kinds = read(content, "x", "kind", end=6001, encoding=declared)
    assert_array_equal(numbers, x)
    assert kinds.tolist() == labels and read.lines[-1] == 6001


def test_a_byte_of_another_encoding_is_named_by_its_line(read):
    with pytest.raises(ValueError, match="line 15002: this is not utf-8"):
        read(("x,kind\n" + f"1,{'é' * 50}\n" * 15000).encode() + b"2,\xe9\n", "x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "holds no table"),
        ("x,y\n1,2\n3,4,5\n", "line 3: the row has more cells"),
        ("x y z\n1 2 3\n4 5\n", "line 3: the row has fewer cells"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3: a quotation mark"),
        ('x,y,z\n1,2,"\n3,4,a\n5,6,"\n', "line 2: a quotation mark"),
        ("x,x,y\n1,2,3\n", "several columns"),
        ("xx,y\n1,2\n", "Did you mean 'xx'"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (b"\x1f\x8b\x08", "gzip"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, "x", "y")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(1_000_000_001)
    with pytest.raises(ValueError, match="limit of 1,000 MB"):
        Table(tmp_path / "huge.csv", [], Layout())


def test_workbook_with_notes_first_and_an_offset_table(read, tmp_path):
    days = [date(2024, 1, day) for day in (1, 2, 3, 4)]
    rows = [[None, *row] for row in zip(days, [1.5, "-2,25", 1300.5, 4], Y, strict=True)]
    content = workbook(tmp_path, Notes=[["Read me"]], Data=[["Title"], [], [None, "Day", "X", "Y"], *rows])
    day, x, y = read(content, "day", "x", "y")
    assert_array_equal([x, y], [X, Y])
    assert_array_equal(day, np.array(days, "datetime64[D]"))
    assert read.lines == [4, 5, 6, 7]


def test_an_endless_first_line_names_the_limit(read):
    with pytest.raises(ValueError, match="at most 20,000 columns"):
        read(b"x," * 1_100_000 + b"\n1,2\n", "x")


def test_a_stray_cell_in_the_far_corner_is_refused(read, tmp_path):
    workbook(tmp_path, Data=[["x"], [1], [2]])
    with zipfile.ZipFile(tmp_path / "book.xlsx") as old, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"A3"', b'"XFD20000"').replace(b'r="3"', b'r="20000"'))
    with pytest.raises(ValueError, match="stray cells"):
        read((tmp_path / "far.xlsx").read_bytes(), "x")


def test_real_files_read_as_their_manifest_says(shared):
    for folder in (shared / "files", shared / "instruments"):
        for name, facts in json.loads((folder / "manifest.json").read_text(encoding="utf-8")).items():
            frame = rw.read_table(folder / name, [facts["x"], facts["y"]]).dropna()
            assert len(frame) == facts["usable_rows"]
            for row, end in ((0, "first"), (-1, "last")) if "first" in facts else ():
                x, y = facts[end]
                assert frame.iloc[row].tolist() == [pd.Timestamp(x) if isinstance(x, str) else x, y]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_written_text_is_no_formula_and_reads_back_unchanged(tmp_path, suffix):
    labels = ["=1+1", "'=quoted", "-O2", "@home", "+ve", "it's", 'a "b", c', "é", "plain"]
    labels += ["_x0041_", "_x005F_", "a\tb", "a\uffffb", "a\x01b", "two\nlines", "-", "'-", "-5", "007"]
    path = tmp_path / f"sheet{suffix}"
    write_sheet(path, ["n", "=name"], [range(len(labels)), labels])
    table = Table(path, ["n", "=name"], Layout(), verbatim=True)
    assert table.column(table.find(["=name"])[0]).labels().tolist() == labels
    if suffix == ".xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path).active["B"]} == {"s"}
    else:
        assert "'=1+1" in path.read_text(encoding="utf-8") and "'=name" in path.read_text(encoding="utf-8")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), ("|", ".")]),
    st.booleans(),
)
def test_every_digit_of_a_float_is_read(read, values, style, verbatim):
    separator, mark = style
    values = [0.5, *values]
    content = f"x{separator}y\n" + "".join(f"{v!r}{separator}1\n".replace(".", mark) for v in values)
    assert read(content, "x", verbatim=verbatim, missing=["NA"])[0].tolist() == values


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@pytest.mark.parametrize("labels", [[], [["a", "b,c", None]]], ids=["numbers alone", "beside text"])
def test_written_numbers_keep_their_digits_and_gaps(tmp_path, suffix, labels):
    numbers = np.array([[0.1 + 0.2, np.nan, -1e-7], [2.0, 1e22, np.nan]])
    path = tmp_path / f"sheet{suffix}"
    write_sheet(path, ["x", "y", "label"][: 2 + len(labels)], [*numbers, *labels])
    if suffix == ".xlsx":
        frame = pd.read_excel(path, engine="openpyxl")
    else:
        frame = pd.read_csv(path, sep=",\t"[suffix == ".tsv"])
    assert_allclose(frame[["x", "y"]].T, numbers, rtol=1e-15)
    assert_array_equal(rw.read_table(path, ["x", "y"]).T, numbers)


PIECES = [
    *'xy,,;\t| \n\n\n"#-.0123:/%(é\0\r',
    "x,y\n",
    "1,2\n",
    "1.234",
    "1e999",
    "Total",
    "01/02/2024",
    "n/a",
    "True",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.binary(max_size=40), st.booleans())
def test_any_content_gives_columns_or_an_error_that_names_the_file(read, content, verbatim):
    try:
        x, y = read(content, "1", "y", verbatim=verbatim)
    except ValueError as error:
        assert "table.csv" in str(error)
    else:
        assert len(x) == len(y) == len(read.lines)


@pytest.mark.parametrize("rows", [1, 9000])
def test_windows_line_ends_within_quoted_cells(read, rows):
    content = "x,a,b\n" + '1,"two\nlines","and\n\nthree"\n2,"c",d\n' * rows
    a, b = read(content.replace("\n", "\r\n"), "a", "b")
    assert (a.tolist(), b.tolist()) == (["two\nlines", "c"] * rows, ["and\n\nthree", "d"] * rows)
    assert read.lines == [first + 5 * row for row in range(rows) for first in (2, 6)]
