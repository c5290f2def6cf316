"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and 45 %."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_TYPOGRAPHY = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # Full-width forms.
    | dict.fromkeys("−–‐‑", "-")
    | dict.fromkeys("\xa0\u202f\u2009\u3000", " ")
    | {"’": "'"}
)
_MONEY = "$€£¥₹₩￥"
# Only these units may follow a number without a space, since "2A" or "5k" may be a name.
_TIGHT_UNITS = "[kcmµμun](?:m|g|[lL]|M|s|V|A)|[kMG]?Hz|min|rpm|ppm|bar"
_SHAPE = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])? ?(?:(?P<before>[{_MONEY}]) ?(?P<late_sign>-)?)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.,])?)(?:[eE](?P<exponent>[+-]?\d+)|[dD](?P<fortran>[+-]\d+))?"
    rf"(?P<after> ?[%‰℃{_MONEY}]| ?°[CF]?|{_TIGHT_UNITS}| [A-Za-zµμΩ][A-Za-zµμΩ/²³%]{{0,7}})?"
    r"(?P<minus>-)?(?P<close>\))?",
    re.ASCII,
)
PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_FOOTNOTE_MARKS = "*†‡#"
PLAIN_BY_MARK = {".": PLAIN, ",": re.compile(PLAIN.pattern.replace(r"\.", ","), re.ASCII)}
# A mark that is not followed by exactly three digits can only be a decimal mark.
_EVIDENT = re.compile(r"-?\d+[.,](?:\d{4,}|\d\d?)", re.ASCII)
_TIMES_TEN = re.compile(r" ?[x×*·] ?10\^")
_DURATION = re.compile(r"(-?)(\d{1,9}(?::[0-5]\d){1,2})([.,]\d+)?(?: ?([AaPp])\.?[Mm]\.?)?", re.ASCII)
SECONDS, SIXTIETHS = "seconds", "minutes of h:mm, or seconds of m:ss"
_LONGEST = 400  # The limit in characters. Any double written in full is shorter.
FIRST_SERIAL = 10_000  # Of a spreadsheet's day numbers, only those from 1927 on are taken for dates.


def _digits_pattern(mark: str, other: str) -> re.Pattern[str]:
    # Digits come in groups of three. In India, all groups but the last have two.
    grouped = (
        rf"[1-9]\d{{0,2}}(?P<gap>[{other}' ])(?:\d{{3}}(?P=gap))*\d{{3}}|[1-9]\d?(?:,\d\d)+,\d{{3}}(?!,)"
    )
    return re.compile(rf"(?P<whole>\d*|{grouped})(?:[{mark}](?P<fraction>\d*))?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}


class Reading(NamedTuple):
    """A cell's value under each decimal mark, or None where that mark does not fit it."""

    point: float | None
    comma: float | None
    unit: str = ""

    def under(self, mark: str) -> float | None:
        return self.point if mark == "." else self.comma

    def preferring(self, mark: str) -> float:
        values = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return next(value for value in values if value is not None)

    @property
    def ambiguous(self) -> bool:
        return self.point is not None and self.comma is not None and self.point != self.comma


def plain_typography(text: str) -> str:
    return text if text.isascii() else text.translate(_TYPOGRAPHY)


def read_number(text: str) -> Reading | None:
    """Return the readings of a cell, or None where it holds no number."""
    text = plain_typography(text).rstrip(_FOOTNOTE_MARKS).strip()
    if len(text) > _LONGEST:
        return None
    if _EVIDENT.fullmatch(text):  # This fast path handles the usual cell at a tenth of the cost.
        return Reading(float(text), None) if "." in text else Reading(None, float(text.replace(",", ".")))
    if text.lstrip("+-").lower() in ("inf", "infinity", "∞"):
        value = float("-inf" if text.startswith("-") else "inf")
        return Reading(value, value)
    shape = _SHAPE.fullmatch(_TIMES_TEN.sub("e", text) if "^" in text else text)
    if shape is None:
        return _read_duration(text)
    signs = [sign for sign in shape.group("open", "sign", "late_sign", "minus") if sign]
    if len(signs) > 1 or bool(shape["open"]) != bool(shape["close"]):
        return None
    sign = "-" if signs and signs != ["+"] else ""
    exponent = shape["exponent"] or shape["fortran"] or ""
    point, comma = (_value(shape["digits"], mark, sign, exponent) for mark in ".,")
    if point is None and comma is None:
        return None
    return Reading(point, comma, ((shape["before"] or "") + (shape["after"] or "")).strip())


def _value(digits: str, mark: str, sign: str, exponent: str) -> float | None:
    parts = _DIGITS[mark].fullmatch(digits)
    if parts is None:
        return None
    whole = parts["whole"]
    if whole and not whole.isdigit():
        if exponent or mark in whole:
            return None
        whole = re.sub(r"\D", "", whole)
    return float(f"{sign}{whole or 0}.{parts['fraction'] or 0}e{exponent or 0}")


def _read_duration(text: str) -> Reading | None:
    parts = _DURATION.fullmatch(text)
    if parts is None:
        return None
    fields = [int(field) for field in parts[2].split(":")]
    if parts[4]:  # A time of day, whose first field is the hour.
        fields = [fields[0] % 12 + 12 * (parts[4] in "Pp"), *fields[1:], 0][:3]
    whole = sum(field * 60**place for place, field in enumerate(reversed(fields)))
    value = float(f"{parts[1]}{whole}.{(parts[3] or '')[1:]}")
    # h:mm counted in minutes and m:ss counted in seconds give the same number.
    return Reading(value, value, SECONDS if parts[3] or len(fields) == 3 else SIXTIETHS)


def evident_mark(readings: Iterable[Reading | None]) -> str | None:
    """Return the decimal mark that some cells prove and none contradicts."""
    proven = {r.point is None for r in readings if r is not None and (r.point is None or r.comma is None)}
    return None if len(proven) != 1 else "," if proven.pop() else "."
