"""Dates as people write them. Whether the day or the month comes first is settled for a whole column."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ridgewalk.cli.tables.numbers import plain_typography

_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro januari janner",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # June or July.
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |\s*\(\w{1,3}\)$")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_NUMERIC = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/m]|[年년] ?)(\d\d?)(?:[月월] ?(?:(\d\d?)[日일])?)?", re.ASCII)
_COMPACT = re.compile(r"((?:18|19|20|21)\d\d)(\d\d)(\d\d)", re.ASCII)
_MONTH_YEAR = re.compile(r"(\d\d?)[-/](\d{4})", re.ASCII)
_QUARTER = re.compile(r"(\d{4})[- ]?q([1-4])|q([1-4])[- ](\d{4})", re.ASCII)
_COMPACT_MOMENT = re.compile(r"((?:19|20)\d{6})[T_ ]?(\d\d)(\d\d)?(\d\d)?Z?", re.ASCII)
_YEAR_AFTER_CLOCK = re.compile(r"(.*:\d\d(?: [A-Z]{3,4})?) (\d{4})", re.ASCII)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+|:\d{3})?))? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?P<zone>[a-z]{1,4})? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?",
    re.ASCII,
)
_ZONE_HOURS = {None: 0, "z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "jst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_EPOCH = date(1970, 1, 1).toordinal()
_DAY = 86_400_000_000  # Microseconds.
_LONGEST = 80  # Characters.
_ORDER_REMEDY = "Say which with --dates dmy, --dates mdy or --dates ymd."


class Day(NamedTuple):
    """Three numbers as written, and their order as far as the cell alone tells it."""

    fields: tuple[int, int, int]
    order: str  # "ymd", or the separator where the order is open.
    may_lack_year: bool = False


class UnclearDate(ValueError):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def _split(text: str) -> tuple[str, str]:
    """Return the parts that spell the day and the time."""
    colon = text.find(":")
    if colon < 2:
        compact = _COMPACT_MOMENT.fullmatch(text) if len(text) > 9 else None
        return (compact[1], ":".join(compact.groups("00")[1:])) if compact else (text, "")
    start = colon - 2 if text[colon - 2].isdigit() else colon - 1
    if text[-5:-4] == " " and (late := _YEAR_AFTER_CLOCK.fullmatch(text[start:])):
        return text[:start] + late[2], late[1]
    return text[:start], text[start:]


@lru_cache(maxsize=65_536)
def _read_day(text: str) -> Day | None:
    if len(text) > _LONGEST:
        return None
    text = _WEEKDAY.sub(
        "", re.sub(r"(?<=[\d日])t$|(,| at| -|_)$", "", plain_typography(text).strip().lower())
    )
    if parts := _NUMERIC.fullmatch(text):
        fields = int(parts[1]), int(parts[3]), int(parts[4])
        if len(parts[1]) == 4 and len(parts[4]) <= 2:
            return Day(fields, "ymd")
        return Day(fields, parts[2]) if len(parts[1]) <= 2 and len(parts[4]) in (2, 4) else None
    if parts := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return Day((int(parts[1]), int(parts[2]), int(parts[3] or 1)), "ymd")
    if parts := _MONTH_YEAR.fullmatch(text):
        return Day((int(parts[2]), int(parts[1]), 1), "ymd")
    if parts := _QUARTER.fullmatch(text):
        return Day((int(parts[1] or parts[4]), 3 * int(parts[2] or parts[3]) - 2, 1), "ymd")
    return _read_named_month(text) if re.search("[a-z]{3}|[^ -~]", text) else None


def _read_named_month(text: str) -> Day | None:
    text = "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
    text = re.sub(r"(?<=\d)(st|nd|rd|th|er)\b| (of|de)(?= )", "", text)
    words, numbers = re.findall(r"[^\d\s,./-]+", text, re.ASCII), re.findall(r"[0-9]+", text)
    if len(words) != 1 or words[0] not in _MONTHS:
        return None
    match [len(number) for number in numbers]:
        case [4]:
            year, day = int(numbers[0]), 1
        case [2] if text.endswith(f"-{numbers[0]}"):  # How Excel shows a month: Jan-24.
            return Day((int(numbers[0]), _MONTHS[words[0]], 1), "ymd", may_lack_year=True)
        case [4, 1 | 2]:
            year, day = map(int, numbers)
        case [1 | 2, 2 | 4]:
            day, year = map(int, numbers)
        case _:
            return None
    return Day((year, _MONTHS[words[0]], day), "ymd")


@lru_cache(maxsize=131_072)
def _read_clock(text: str) -> int | None:
    """Return microseconds since midnight, in UTC where a zone is given."""
    if not text:
        return 0
    parts = _CLOCK.fullmatch(plain_typography(text).strip().lower()) if len(text) <= _LONGEST else None
    if parts is None or parts["zone"] not in _ZONE_HOURS:
        return None
    hour, minute = int(parts["hour"]), int(parts["minute"])
    second = float((parts["second"] or "0").replace(",", ".").replace(":", "."))
    if hour > (12 if parts["half"] else 24) or minute > 59 or second >= 61:
        return None
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    offset = 60 * int(parts["hours"] or 0) + int(parts["minutes"] or 0)
    offset = 60 * _ZONE_HOURS[parts["zone"]] + (-offset if parts["sign"] == "-" else offset)
    return (60 * hour + minute - offset) * 60_000_000 + round(second * 1e6)


def _midnight(day: Day, order: str) -> int | None:
    """Return microseconds since 1970, or None where the calendar has no such day."""
    named = dict(zip("ymd" if day.order == "ymd" else order, day.fields, strict=True))
    year = named["y"] if named["y"] >= 100 else named["y"] + (2000 if named["y"] < 50 else 1900)
    try:
        return (date(year, named["m"], named["d"]).toordinal() - _EPOCH) * _DAY
    except ValueError:
        return None


def is_date(text: str) -> bool:
    spelling, clock = _split(text)
    day = _read_day(spelling)
    if day is None or _read_clock(clock) is None:
        return False
    return any(_midnight(day, order) is not None for order in ("dmy", "mdy", "ymd"))


def read_iso_dates(cells: np.ndarray) -> np.ndarray | None:
    """Return a column of nothing but ISO 8601 dates and gaps, quickly; for any other, None."""
    sample = cells[:: 1 + len(cells) // 100]
    if not all(isinstance(cell, str) and _ISO.match(cell) for cell in sample[pd.notna(sample)]):
        return None
    try:
        moments = pd.to_datetime(cells, format="ISO8601", utc=True, cache=False)
    except (ValueError, TypeError):
        return None
    return np.asarray(moments.tz_localize(None).to_numpy("datetime64[us]"))


def read_dates(texts: Sequence[str], order: str | None) -> np.ndarray:
    """Return the cells as datetime64[us], with NaT for one that holds no date."""
    spellings: dict[str, int] = {}
    codes, times = [], []
    for spelling, clock in map(_split, texts):
        codes.append(spellings.setdefault(spelling, len(spellings)))
        times.append(_read_clock(clock))
    days = {spelling: day for spelling in spellings if (day := _read_day(spelling))}
    if order is None:
        try:
            order = _column_order(days)
        except _Unclear as unclear:
            spelling, reason = unclear.args
            row = codes.index(spellings[spelling])
            raise UnclearDate(row, f"{texts[row]!r} {reason}") from None
    midnights = [_midnight(days[spelling], order) if spelling in days else None for spelling in spellings]
    return np.asarray(np.array(midnights, "datetime64[us]")[codes] + np.array(times, "timedelta64[us]"))


class _Unclear(Exception):
    pass


def _column_order(days: dict[str, Day]) -> str:
    """Return the one order that fits a column's days, which come in the file's order."""
    open_days = {spelling: day for spelling, day in days.items() if day.order != "ymd"}
    short = {spelling: day.fields for spelling, day in days.items() if day.may_lack_year}
    if 2 * sum(a[1] == b[1] for a, b in pairwise(short.values())) >= len(short) > 0:
        raise _Unclear(
            next(iter(short)), "could end in a day or a year. Write it in full; --dates mdy reads a year."
        )
    if not open_days:
        return "ymd"
    fits = {
        order: [spelling for spelling, day in open_days.items() if _midnight(day, order) is not None]
        for order in ("dmy", "mdy", "ymd")
    }
    fields = [day.fields for day in open_days.values()]
    # In 24/01/31 the year could be at either end. It is the field that changes least.
    first_changes, last_changes = (sum(a[i] != b[i] for a, b in pairwise(fields)) for i in (0, 2))
    if (
        len(fits["ymd"]) == len(fields)
        and first_changes <= last_changes
        and any(f[0] != f[2] for f in fields)
    ):
        raise _Unclear(fits["ymd"][0], f"could have its year first or last. {_ORDER_REMEDY}")
    day_first, month_first = (set(fits[a]) - set(fits[b]) for a, b in (("dmy", "mdy"), ("mdy", "dmy")))
    if day_first and month_first:
        raise _Unclear(
            min(day_first), f"has its day first, but {min(month_first)!r} its month. Write them one way."
        )
    if day_first or month_first:
        _refuse_half_converted(days, day_first or month_first)
        return "dmy" if day_first else "mdy"
    for spelling in fits["dmy"]:
        day = open_days[spelling]
        if day.order != "." and day.fields[0] != day.fields[1]:  # Dots go with the day first.
            raise _Unclear(spelling, f"could have its day or its month first. {_ORDER_REMEDY}")
    return "dmy"


def _refuse_half_converted(days: dict[str, Day], proven: set[str]) -> None:
    """A spreadsheet set to the other order misreads days up to the 12th, and leaves the rest as text."""
    others = {spelling: day for spelling, day in days.items() if spelling not in proven}
    if len(others) > 1 and all(day.order == "ymd" and day.fields[2] <= 12 for day in others.values()):
        raise _Unclear(
            next(iter(others)),
            f"stands among dates such as {min(proven)!r}, as if a spreadsheet had swapped its day and month. "
            "Check it; --dates dmy or --dates mdy reads the column as it stands.",
        )
