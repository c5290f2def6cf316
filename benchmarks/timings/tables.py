"""The table reader beside pandas, which is told each file's separator, marks, layout and date format."""

from csv import QUOTE_ALL
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ridgewalk as rw
from timings.measure import Case

_BLOCK = 10_000  # Rows that are repeated, since writing numbers is slow.


def _frame(rows):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 5)).round(6), columns=[*"abcd", "y"])


def _case(feature, rows, path, peer):
    ours = partial(rw.read_table, path, [*"abcdy"])
    return Case(feature, f"{rows:,} rows", ours, {"pandas": partial(peer, path)})


def _texts(rows):
    """Yield a label, the lines of a file, and how pandas reads it."""
    frame = _frame(min(rows, _BLOCK))

    def lines(frame, **options):
        header, *body = frame.to_csv(index=False, **options).splitlines()
        return [header, *body * (rows // len(body))]

    yield "Five columns of numbers", lines(frame), {}
    continental = {"sep": ";", "decimal": ","}
    content = ["Title", *lines(frame, **continental), "Total;1;2;3;4"]
    yield "Decimal commas, a title and totals", content, {**continental, "skiprows": 1, "nrows": rows}
    labelled = frame.assign(a=np.resize(["Pd", "Ni", "Cu"], len(frame)), b=frame.b.mask(frame.b > 2))
    yield "Labels and gaps", lines(labelled), {}
    yield "Quotes and Windows line ends", [f"{line}\r" for line in lines(labelled, quoting=QUOTE_ALL)], {}
    moments = pd.date_range("2020-01-13", periods=rows, freq="137s").strftime("%Y-%m-%d %H:%M:%S").tolist()
    day_first = [f"{m[8:10]}/{m[5:7]}/{m[:4]}{m[10:]}" for m in moments]
    for label, cells, day in (("ISO times", moments, "%Y-%m-%d"), ("Day-first times", day_first, "%d/%m/%Y")):
        content = list(map(",".join, zip(["a", *cells], lines(frame.drop(columns="a")), strict=True)))
        yield label, content, {"parse_dates": ["a"], "date_format": f"{day} %H:%M:%S"}


def cases():
    text, workbook = Path("table.csv"), Path("table.xlsx")
    for rows in (100, 1_000_000):
        for label, lines, options in _texts(rows):
            text.write_text("\n".join(lines) + "\n")
            yield _case(label, rows, text, partial(pd.read_csv, **options))
    for rows in (100, 50_000):
        _frame(rows).to_excel(workbook, index=False)
        yield _case("xlsx", rows, workbook, partial(pd.read_excel, engine="calamine"))
