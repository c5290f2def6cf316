"""The block that has the wanted names is found, and where there are two, each piece of advice works."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import ridgewalk as rw

FIRST, SECOND = "1,2\n2,4\n3,6\n", "1,20\n2,40\n3,60\n"


@pytest.fixture
def read(tmp_path):
    def read(content, columns=("x", "y"), **layout):
        (tmp_path / "t.csv").write_text(content, encoding="utf-8")
        return rw.read_table(tmp_path / "t.csv", columns, **layout)

    return read


def answers(read, content):
    """Return y under each answer that the question offers."""
    with pytest.raises(ValueError, match=r"t.csv, line \d+: ") as question:
        read(content)
    offered = re.findall(r"(?:\w+=\d+ ?)+", str(question.value))
    layouts = [{name: int(line) for name, line in re.findall(r"(\w+)=(\d+)", text)} for text in offered]
    return [read(content, **layout).y.tolist() for layout in layouts]


@pytest.mark.parametrize(
    "between",
    [
        "\nSensor B\nx,y\n",
        "Sensor B\nx,y\n",
        "\nx,y\n",
        "# Sensor B\nx,y\n",
        "\nSensor B\n",
        "\nGain,2\nx,y\n",
    ],
)
def test_two_tables_with_one_header_are_asked_about(read, between):
    content = f"Sensor A\nx,y\n{FIRST}{between}{SECOND}"
    assert answers(read, content) == [[2, 4, 6], [20, 40, 60], [2, 4, 6, 20, 40, 60]]


def test_a_second_table_far_down_or_with_its_columns_in_another_order(read):
    long = "".join(f"{n},1\n" for n in range(3000))
    assert answers(read, f"x,y\n{long}\nB\nx,y\n{SECOND}")[:2] == [[1] * 3000, [20, 40, 60]]
    assert answers(read, f"x,y\n{FIRST}\nB\nz,y,x\n0,7,1\n0,8,2\n") == [[2, 4, 6], [7, 8]]


@pytest.mark.parametrize("between", ["x,y\n", "\nx,y\n", "\n", "Lamp changed\n", "# 5,5\n", "ERR,timeout\n"])
def test_a_series_that_carries_on_is_one_table(read, between):
    assert read(f"x,y\n{FIRST}{between}4,8\n5,10\n").y.tolist() == [2, 4, 6, 8, 10]


@pytest.mark.parametrize(
    "below",
    [
        "\nPeaks\nat,height\n4,6\n7,8\n",
        "\nmass,speed\n50,6\n70,8\n",
        "\nResults\n,1,2,3\nB,4.1,5.9,6.2,Rate\n,0.99,0.98,0.97,Fit\n",
        "SWEEP,TABLE\npoint,real,imaginary\n0,1,2\n1,3,4\n",
        "\n* Measured in 2019 and 2020, with the new gauge, mostly\n",
    ],
)
def test_what_follows_the_table_is_left_out(read, below):
    assert read(f"x,y\n{FIRST}{below}").y.tolist() == [2, 4, 6]


def test_either_of_two_unlike_tables_is_found_by_its_names(read):
    content = "RUN\tone\n\tn\tx\ty\n\t#\ts\tV\n\t0\t1\t2\n\t1\t2\t4\nEND\tVALUE\t-0.3\topen\n"
    content += "NEXT\tTABLE\n\tn\tf\tre\tim\n\t0\t10\t8\t-7\n\t1\t1\t9\t-4\n"
    assert read(content).to_numpy().tolist() == [[1, 2], [2, 4]]
    assert read(content, ["f", "im"]).to_numpy().tolist() == [[10, -7], [1, -4]]


def test_aligned_columns_with_footnotes_and_a_short_last_row(read):
    content = (
        "Levels at the pier, in metres\n\nx      y     z\n2013   0.5   1.5\n2014*  0.6   1.6\n2015*  0.7\n"
    )
    for columns in (["x", "y", "z"], None):
        frame = read(content + "\n* New gauge, further out\n", columns)
        assert_array_equal(frame[["x", "y", "z"]], [[2013, 0.5, 1.5], [2014, 0.6, 1.6], [2015, 0.7, np.nan]])
    with pytest.raises(ValueError, match="line 6: the row has fewer cells"):
        read(content.replace("  0.7", "        1.7"))


def test_a_last_row_that_may_be_a_summary_is_asked_about(read):
    content = "name,x,y\nAnn,1,2\nBo,2,4\nCy,3,6\n"
    assert answers(read, content + "Max,5,1\n") == [[2, 4, 6], [2, 4, 6, 1]]
    assert read(content + "Total nitrogen,5,1\n").y.tolist() == [2, 4, 6, 1]
    assert read(content + "Mean,2,4\nSD,1,2\n").y.tolist() == [2, 4, 6]
    assert read(content + "Team total,6,12\nDi,4,8\n").y.tolist() == [2, 4, 6, 8]


def test_means_below_a_gap_could_be_a_centre_point(read):
    assert answers(read, f"x,y\n{FIRST}\n2,4\n") == [[2, 4, 6], [2, 4, 6, 4]]


def test_a_second_header_is_never_a_remark(read):
    assert answers(read, f"x,y\n{FIRST}y,x\n4,20\n5,40\n") == [[2, 4, 6], [4, 5]]
    assert answers(read, f"x (mL),y\n{FIRST}x (L),y\n4,20\n5,40\n") == [[2, 4, 6], [20, 40]]
    assert answers(read, "id,x,y\na,1,2\nb,2,4\nSensor B\nid,x,y\na,1,20\n") == [[2, 4], [20], [2, 4, 20]]


def test_results_set_apart_under_labels_are_asked_about(read):
    content = "t,x,y\n0,1,2\n5,2,4\n\ngain,2,0.1\noffset,0,0.2\n"
    assert answers(read, content) == [[2, 4], [2, 4, 0.1, 0.2]]


def test_the_layout_is_recorded_and_reads_the_same_again(read):
    content = "Run 7\n\nx;y\n(s);(mV)\n1,5;2\n2,5;4\n\nTotal;6\n"
    frame = read(content)
    expected = {"encoding": "utf-8", "separator": ";", "decimal": ",", "header": 3, "start": 5, "end": 6}
    assert expected.items() <= frame.attrs["layout"].items()
    assert frame.attrs["units"] == {"x": "s", "y": "mV"}
    pd.testing.assert_frame_equal(read(content, **frame.attrs["layout"]), frame)
    assert read(content, start=6).x.tolist() == [2.5]


def test_a_frame_equals_that_of_pandas_and_nothing_is_printed(read, tmp_path, capsys):
    rng, rows = np.random.default_rng(0), 3000
    made = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=rows), "x": rng.normal(size=rows)})
    made = made.assign(site=rng.choice(["a, b", "two\nlines", "c"], rows), x=made.x.mask(made.x > 1))
    frame = read("A title\n" + made.to_csv(index=False), None)
    pd.testing.assert_frame_equal(frame, made, check_dtype=False)
    assert capsys.readouterr() == ("", "")


def test_labels_that_turn_into_digits_far_down_keep_their_zeros(read):
    frame = read("x,y\n" + "a,1\n" * 2000 + "007,1\n" * 400_000, categorical="x")
    assert frame.x.value_counts().to_dict() == {"007": 400_000, "a": 2000}


def test_a_wide_row_is_noticed_wherever_a_long_file_is_cut(read):
    for row in range(9_997, 10_004):  # Around the start of the last piece.
        lines = ["1,2"] * 15_000
        lines[row] = "1,2,3"
        with pytest.raises(ValueError, match=f"line {row + 2}: the row has more cells"):
            read("\n".join(["x,y", *lines, ""]))


@pytest.mark.parametrize("code", ["-999", "-99.99", "9999", "999.9", "9.9e+37"])
def test_a_code_for_no_value_is_asked_about(read, code):
    content = f"x,y\n{FIRST}4,{code}\n"
    with pytest.raises(ValueError, match=rf"line 5: .*missing='?{re.escape(code)}.*missing='NA'"):
        read(content)
    assert_array_equal(read(content, missing=code).y, [2, 4, 6, np.nan])
    assert read(content, missing="NA").y.tolist() == [2, 4, 6, float(code)]


def test_declaring_one_code_does_not_let_another_through(read):
    with pytest.raises(ValueError, match="'9999' in 'x'"):
        read(f"x,y\n{FIRST}9999,-999\n", missing=[-999])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["31,5", "12.345"], "line 3: '12.345' in 'y' could be 12.345 or 12345"),
        (["31.5", "12,345"], "line 3: '12,345' in 'y' could be 12345 or 12.345"),
        (["5 mL", "7 mL", "0.1 L"], "line 4: '0.1 L' in 'y' stands among numbers in mL"),
        (["58%", "0.92"], "line 3: '0.92' in 'y' stands among percentages"),
        (["1:20", "1:40", "1:80"], "line 4: '1:80' in 'y' is no time"),
        (["2010-11", "2011-12", "2012-13"], "line 2: '2010-11' in 'y' could be a month, or two years"),
        (["1:30", "1:30:00"], "line 3: '1:30:00' in 'y' stands among"),
    ],
)
def test_a_cell_unlike_its_column_is_asked_about(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read("x;y\n" + "".join(f"1;{cell}\n" for cell in cells))


def test_thousands_points_that_the_file_proves(read):
    assert read("x;y\n1.300,5;1.234\n2,5;987\n").y.tolist() == [1234, 987]


def test_an_unreadable_cell_is_no_silent_gap(read):
    with pytest.warns(UserWarning, match="line 5, since y is 'OVER'"):
        assert_array_equal(read(f"x,y\n{FIRST}4,OVER\n").y, [2, 4, 6, np.nan])


def test_numbers_can_be_read_as_labels(read):
    assert read("x,y\n007,1\n7,2\n", categorical=["x"]).x.tolist() == ["007", "7"]


NAMED = "name,x,y\nS1,1,2\nS2,2,4\nS3,6,12\n"


@pytest.mark.parametrize(
    "below", ["Average,3,6\nStd Dev,2.6,5.3\n%RSD,88,88\n", "\nSlope,2,0.1\nIntercept,0,0.2\nR²,0.99,\n"]
)
def test_a_block_of_statistics_under_named_rows_is_left_out(read, below):
    assert read(NAMED + below).y.tolist() == [2, 4, 12]


def test_new_names_under_the_only_summary_are_asked_about(read):
    assert answers(read, NAMED + "Mean,3,6\nSD,2.6,5.3\nn,3,3\nLOD,7,16\n") == [[2, 4, 12], [2, 4, 12, 3, 16]]


def test_the_statistics_of_each_group_are_left_out(read):
    content = NAMED + "Mean,3,6\nSD,2.6,5.3\nT1,5,1\nT2,7,2\nMean,6,1.5\nSD,1.4,0.7\n"
    assert read(content).y.tolist() == [2, 4, 12, 1, 2]


def test_named_samples_below_numbered_ones_are_no_remarks(read):
    content = f"sample,y\n{FIRST}\nQC1,5\nQC2,7\n"
    assert answers(partial(read, columns=["y"]), content) == [[2, 4, 6], [2, 4, 6, 5, 7]]


def test_a_log_that_stops_within_a_number_is_asked_about(read):
    content = "x,y,z\n1,101.5,5\n2,102.5,5\n3,1"
    assert answers(read, content) == [[101.5, 102.5], [101.5, 102.5, 1]]
    assert read(content + "03.5,").y.tolist() == read(content + "03.5\n").y.tolist() == [101.5, 102.5, 103.5]


def test_a_name_such_as_max_is_no_summary_because_its_figures_add_up(read):
    content = "name,x,y\nAnn,1,2\nBo,2,4\nMax,3,6\n"
    assert answers(read, content) == [[2, 4], [2, 4, 6]]
    assert read(content + "mean,6,1\nDi,4,8\n").y.tolist() == [2, 4, 6, 1, 8]


def test_first_and_last_samples_without_numbers_keep_their_rows(read):
    with pytest.warns(UserWarning, match="line 2, since . is 'Undetermined'"):
        frame = read("well,x,y\nA1,Undetermined,Undetermined\nA2,1,2\nA3,2,4\nA4,3,6\nA5,,\n", None)
    assert frame.well.tolist() == ["A1", "A2", "A3", "A4", "A5"]
    assert_array_equal(frame.y, [np.nan, 2, 4, 6, np.nan])
    assert frame.attrs["units"] == {"x": "", "y": ""}
