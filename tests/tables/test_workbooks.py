"""A workbook is read as it is shown, in each format. LibreOffice converts them, and works out formulas."""

import csv
import json
import os
import shutil
import subprocess
from datetime import datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import ridgewalk as rw
from ridgewalk.cli import main


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    if not shutil.which("soffice") and not os.environ.get("CI"):
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("office")

    def convert(suffix, *paths):
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", suffix, "--outdir", folder, *paths]
        subprocess.run(command, check=True, capture_output=True)
        return [folder / f"{path.stem}.{suffix}" for path in paths]

    return convert


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_percents_times_and_hidden_rows(tmp_path, request, suffix):
    book = openpyxl.Workbook()
    book.active.append(["share", "elapsed", "clock", "day"])
    for row, (share, days) in enumerate([(0.58, -0.25), (0.12345, 0.5), (1.5, 1.5)], 2):
        book.active.append([share, days, days, datetime(2024, 1, row)])
        for cell, shown in zip(book.active[row], ["0.0%", "[h]:mm:ss", "h:mm"], strict=False):
            cell.number_format = shown
    book.active.row_dimensions[3].hidden = True
    book.save(path := tmp_path / "shown.xlsx")
    if suffix != "xlsx":
        [path] = request.getfixturevalue("convert")(suffix, path)

    frame = rw.read_table(path)
    assert frame.share.tolist() == [58, 12.345, 150]
    assert frame.elapsed.tolist() == frame.clock.tolist() == [-21_600, 43_200, 129_600]
    assert frame.day.tolist() == pd.date_range("2024-01-02", periods=3).tolist()
    assert frame.attrs["notes"] == ["hidden rows are read too: 3. Delete those that should not count."]
    assert rw.read_table(path, percent=1).share.tolist() == [0.58, 0.12345, 1.5]


def test_a_unit_or_padding_in_the_format_counts(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["volume", "share", "id"])
    book.active.append([1.234, 45, 7])
    for cell, shown in zip(book.active[2], ['0.0" mL"', '0"%"', "000"], strict=True):
        cell.number_format = shown
    book.save(tmp_path / "units.xlsx")
    frame = rw.read_table(tmp_path / "units.xlsx", categorical="id")
    assert frame.iloc[0].tolist() == [1.234, 45, "007"]
    assert frame.attrs["units"] == {"volume": "mL", "share": "%"}


def test_two_sheets_with_the_names_are_asked_about(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "months.xlsx") as writer:
        for x, name in enumerate(["May", "Late June"]):
            pd.DataFrame({"x": [x]}).to_excel(writer, sheet_name=name, index=False)
    with pytest.raises(ValueError, match="sheet='May', or sheet='Late June'"):
        rw.read_table(path, ["x"])
    assert rw.read_table(path, ["x"], sheet="late june").x.tolist() == [1]


def test_an_excel_formula_is_right_in_the_sheet_that_it_came_from(tmp_path, capsys, convert):
    rng, rows = np.random.default_rng(0), 24
    share, minutes, days, volume = rng.integers(1, 99, (4, rows)).tolist()
    flag, site = (rng.random(rows) < 0.5).tolist(), rng.choice(["A2", 'say "B2"'], rows).tolist()
    columns = {
        "note": ["-"] * rows,
        "share": [value / 100 for value in share],
        "clock": [time(value // 60, value % 60) for value in minutes],
        "day": [datetime(2024, 1, 1) + timedelta(value) for value in days],
        "flag": flag,
        "site": [site[0].lower(), *(f"{label} " if n == 1 else label for n, label in enumerate(site[1:]))],
        "volume": [f"{value},5 mL" for value in volume],
    }
    y = np.dot([1, 2, 3, 4, 50, 60], [share, minutes, days, volume, flag, np.equal(site, "A2")]) / 1000
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    for row in (["Title"], [], [None, "y", *columns], *zip([None] * rows, y, *columns.values(), strict=True)):
        book.active.append(row)
    for row in book.active.iter_rows(min_row=4):
        row[1].number_format = row[3].number_format = "0.0%"
    book.save(workbook := tmp_path / "book.xlsx")
    lines = [f"{y[n]},{share[n]}%,{columns['clock'][n]},{flag[n]}" for n in range(rows)]
    others = zip(lines, days, volume, site, strict=True)
    lines = [
        f"{line},{columns['day'][n]:%Y-%m-%d},{v} mL,{'007' if s == 'A2' else 'b'}"
        for n, (line, _, v, s) in enumerate(others)
    ]
    (text := tmp_path / "text.csv").write_text("\n".join(["y,share,clock,flag,day,volume,site", *lines]))

    pasted = []
    for source, opened, first in ((workbook, workbook, 4), (text, *convert("xlsx", text), 2)):
        assert main(["fit", str(source), "--y=y", "--basis=linear", "--formula=excel", "--json"]) == 0
        formula = openpyxl.formula.translate.Translator(
            json.loads(capsys.readouterr().out)["formula"], f"K{first}"
        )
        book = openpyxl.load_workbook(opened)
        for line in range(first, first + rows):
            # A workbook stores newer functions under a prefix, which a spreadsheet adds on pasting.
            book.active[f"K{line}"] = formula.translate_formula(f"K{line}").replace(
                "NUMBERV", "_xlfn.NUMBERV"
            )
        pasted.append(tmp_path / f"pasted-{source.stem}.xlsx")
        book.save(pasted[-1])
    for path in convert("csv", *pasted):
        cells = [row[10] for row in csv.reader(path.read_text().splitlines()) if row[10]]
        assert_allclose([float(c[:-1]) / 100 if c[-1] == "%" else float(c) for c in cells], y, atol=1e-4)
