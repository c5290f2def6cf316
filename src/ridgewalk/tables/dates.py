"""Dates as people write them. Whether the day or the month comes first is settled for a whole column."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ridgewalk.tables.layout import Layout
from ridgewalk.tables.numbers import plain_typography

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
    if name[:length] != "jui"  # "jui" could be June or July in French.
}
_ZONE_HOURS = {"BST": 1, "CET": 1, "CEST": 2, "JST": 9, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
_ZONE_HOURS |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "UTC": 0, "GMT": 0, "Z": 0}
_DECORATION = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |\s*\(\w{1,3}\)$|(?<=\d)(st|nd|rd|th|er)\b| (of|de)(?= )"
    r"|(?<=[\d日])t$|(,| at| -|_)$"
)
# Date libraries would accept 1.5 or "may" as a date, so a day must match one of these patterns.
_DAY = re.compile(
    r"\d+([-/.]) ?\d\d?\1 ?\d+\.?|\d{4}[-/m]\d\d?|\d\d?[-/]\d{4}|(18|19|20|21)\d{6}|\d{4}[年년].*"
)
_QUARTER = re.compile(r"(\d{4})[- ]?q([1-4])|q([1-4])[- ](\d{4})")
_YEARS = re.compile(r"\d\d(\d\d)[-/](\d\d)")
_COMPACT = re.compile(r"((?:19|20)\d{6})[T_ ]?(\d\d)(\d\d)?(\d\d)?Z?")
_YEAR_AFTER_CLOCK = re.compile(r"(.*:\d\d(?: [A-Z]{3,4})?) (\d{4})")
_PLAIN_CLOCK = re.compile(r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
# By the time these formats apply, a month's name has been replaced by M and its number.
_FORMATS = ["%Y %m %d", "%Y %m", "%m %Y", "%Y%m%d", "%Y M%m %d", "%Y M%m", "M%m %Y"]
_FORMATS += ["%d M%m %Y", "M%m %d %Y", "%d M%m %y", "M%m %d %y", "M%m %y"]
_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
# Two-digit years are read as 1950 to 2049, as Excel does. One that then lies more than a few years ahead is
# as likely to belong to the century before, so it is asked about.
_FIRST_YEAR, _YEARS_AHEAD = 1950, 5
_LONGEST = 80  # Characters.
_REMEDY = "Say which with --dates dmy, --dates mdy or --dates ymd."

Ask = Callable[[str, str], Exception]  # Builds the `Ambiguous` error from a day's text and a message.


def _split(text: str) -> tuple[str, str]:
    """Return a cell's day and its clock time."""
    colon = text.find(":")
    if colon < 2:
        parts = _COMPACT.fullmatch(text)
        return (parts[1], ":".join(parts.groups("00")[1:])) if parts else (text, "")
    start = colon - 1 - text[colon - 2].isdigit()
    if text[-5:-4] == " " and (late := _YEAR_AFTER_CLOCK.fullmatch(text[start:])):
        return text[:start] + late[2], late[1]
    return text[:start], text[start:]


def _fields(day: str) -> str:
    """Return a day's numbers with spaces between them, or "" if the text does not look like a date."""
    day = _DECORATION.sub("", plain_typography(day).strip().lower())
    if parts := _QUARTER.fullmatch(day):
        return f"{parts[1] or parts[4]} {3 * int(parts[2] or parts[3]) - 2}"
    if _DAY.fullmatch(day):
        return " ".join(re.findall(r"\d+", day))
    day = "".join(c for c in unicodedata.normalize("NFD", day) if not unicodedata.combining(c))
    fields = [f"M{_MONTHS[p]}" if p in _MONTHS else p for p in re.findall(r"\d+|[^\d\s,./-]+", day)]
    words = [word for word in re.findall(r"[^\d\s,./-]+", day) if word in _MONTHS]
    # Excel shows a month as Jan-24, but "Jan 24" is a day.
    return " ".join(fields) if words and not re.fullmatch(r"\D*[^\d-]\d\d", day) else ""


@lru_cache(maxsize=65_536)
def _days(day: str) -> dict[str, datetime]:
    """Return the date under each order of fields that fits. An unambiguous date has the key ""."""
    fields = _fields(day) if len(day) <= _LONGEST else ""
    found: dict[str, datetime] = {}
    for order, formats in ({"": _FORMATS, **_ORDERS} if fields else {}).items():
        for form in formats:
            if form.count(" ") == fields.count(" ") and form.count("M") == fields.count("M"):
                with suppress(ValueError):
                    moment = datetime.strptime(fields, form)
                    late = "%y" in form and moment.year >= _FIRST_YEAR + 100
                    found.setdefault(order, moment.replace(year=moment.year - 100 * late))
                    break
    return found


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None and name not in _ZONE_HOURS:
        raise ValueError(name)
    return 3600 * _ZONE_HOURS[name] if name and offset is None else offset


@lru_cache(maxsize=131_072)
def _clock(text: str) -> int | None:
    """Return the microseconds since midnight, in UTC where a zone is given."""
    text = re.sub(r"(?<=:\d\d:\d\d)[:,]", ".", text.strip()) if len(text) > 8 else text or "0:00"
    if plain := _PLAIN_CLOCK.fullmatch(text):
        return round(1e6 * (3600 * int(plain[1]) + 60 * int(plain[2]) + float(plain[3] or 0)))
    from dateutil import parser

    midnight = datetime(2000, 1, 2)
    try:
        # dateutil reads GMT+1 as POSIX does, as an hour behind.
        text = re.sub(r"(GMT|UTC) ?(?=[+-])", "", plain_typography(text)[:_LONGEST].upper())
        moment = parser.parse(text, default=midnight, tzinfos=_zone)
        since: timedelta = moment.replace(tzinfo=moment.tzinfo or UTC) - midnight.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return since // timedelta(microseconds=1) if moment.date() == midnight.date() else None


def moments(text: str) -> set[datetime]:
    """Return every moment that a cell could mean on its own."""
    day, clock = _split(text)
    if not _days(day) or (since := _clock(clock)) is None:
        return set()
    midnights = (midnight for midnight in _days(day).values() if MINYEAR < midnight.year < MAXYEAR)
    return {midnight + timedelta(microseconds=since) for midnight in midnights}


def is_date(text: str) -> bool:
    day, clock = _split(text)
    return bool(_days(day)) and _clock(clock) is not None


def read_dates(texts: Sequence[str], given: Layout, ask: Ask) -> np.ndarray:
    """Return a column's cells, given in the file's order, as datetime64[us], with NaT for non-dates."""
    import pandas as pd

    if all(re.match(r"\d{4}-\d\d-\d\d", text) for text in texts[:: 1 + len(texts) // 100]):
        with suppress(ValueError):
            iso = pd.to_datetime(np.asarray(texts, object), format="ISO8601", utc=True, cache=False)
            return np.asarray(iso.tz_localize(None).to_numpy("datetime64[us]"))
    spellings: dict[str, int] = {}
    clocks: dict[str, int] = {}
    day_codes, clock_codes = [], []
    for day, clock in map(_split, map(str.strip, texts)):
        day_codes.append(spellings.setdefault(day, len(spellings)))
        clock_codes.append(clocks.setdefault(clock, len(clocks)))
    days = {spelling: _days(spelling) for spelling in spellings}
    order = given.dates or _order({spelling: found for spelling, found in days.items() if found}, ask)
    midnights = [_in_century(day, one.get("", one.get(order)), given.since, ask) for day, one in days.items()]
    since = np.array([*map(_clock, clocks)], "timedelta64[us]")
    return np.asarray(np.array(midnights, "datetime64[us]")[day_codes] + since[clock_codes])


def _in_century(day: str, date: datetime | None, since: int | None, ask: Ask) -> datetime | None:
    """Return a day's date. A year of two digits lies in the hundred years from `since`."""
    if date is None or f"{date.year:04}" in plain_typography(day):
        return date
    if since is not None:
        with suppress(ValueError):  # There was no 29 February in 1900.
            return date.replace(year=since + (date.year - since) % 100)
        return None
    if date.year > datetime.now().year + _YEARS_AHEAD:
        remedy = "Write the years in full, or give the earliest that the table may hold, as in --since 1920."
        raise ask(day, f"could be in {date.year - 100} or {date.year}. {remedy}")
    return date


def _order(days: dict[str, dict[str, datetime]], ask: Ask) -> str:
    """Return the one order that fits a column's days."""
    # Jan-20 is a month as Excel shows it, unless the month's name repeats from row to row, as for days.
    short = {day: found[""].month for day, found in days.items() if re.fullmatch(r"\D+-\d\d", day)}
    if 2 * sum(a == b for a, b in pairwise(short.values())) >= len(short) > 0:
        raise ask(
            next(iter(short)), "could end in a day or a year. Write it in full; --dates mdy reads a year."
        )
    spans = [day for day in days if (two := _YEARS.fullmatch(day)) and int(two[2]) == int(two[1]) + 1]
    if len(spans) == len(days) > 1:
        raise ask(spans[0], "could be a month, or two years. Write the first year alone, or the whole date.")
    unsettled = {day: found for day, found in days.items() if "" not in found}
    if unsettled and all("ymd" in found for found in unsettled.values()):
        # In 24/01/31 the year could be at either end. It is the field that changes least.
        ends = [(found["ymd"].year % 100, found["ymd"].day) for found in unsettled.values()]
        first, last = (sum(a[end] != b[end] for a, b in pairwise(ends)) for end in (0, 1))
        if first <= last and any(a != b for a, b in ends):
            raise ask(next(iter(unsettled)), f"could have its year first or last. {_REMEDY}")
    day_first, month_first = (
        [day for day, found in unsettled.items() if one in found and other not in found]
        for one, other in (("dmy", "mdy"), ("mdy", "dmy"))
    )
    if day_first and month_first:
        raise ask(day_first[0], f"has its day first, but {month_first[0]!r} its month. Write them one way.")
    if proven := day_first or month_first:
        # A spreadsheet set to the other order misreads days up to the 12th, and leaves the rest as text.
        others = days.keys() - set(proven)
        if len(others) > 1 and all("" in days[day] and days[day][""].day <= 12 for day in others):
            raise ask(
                min(others),
                f"stands among dates such as {proven[0]!r}, as if a spreadsheet had swapped its day and "
                f"month. Check it; --dates {'dmy' if day_first else 'mdy'} reads the column as it stands.",
            )
        return "dmy" if day_first else "mdy"
    for day, found in unsettled.items():
        if found.get("dmy") != found.get("mdy") and "." not in day:  # Dates with dots have the day first.
            raise ask(day, f"could have its day or its month first. {_REMEDY}")
    return "dmy"
