"""Keeping a column on the scale that a model or a study has used so far."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from ridgewalk.tables.numbers import SECONDS

FRACTION = "fractions of 1"
_SPELLINGS = {
    r"^(°|º|o|deg(rees?)?)?c$|^celsius$": "°C",
    r"^(°|º|deg(rees?)?)?f$|^fahrenheit$": "°F",
    rf"^(secs?|second|{SECONDS}|h?h:mm:ss)$": "s",
    r"^(mins|minutes?)$": "min",
    r"^(hrs?|hours?)$": "h",
    r"^(percent|pct)$": "%",
    r"^u(?=.)": "μ",
}


class Scale(NamedTuple):
    """What is known of a quantity before a file is read: its unit, and the range that it has had."""

    unit: str = ""
    low: float = np.nan
    high: float = np.nan

    @property
    def size(self) -> float:
        return max(abs(self.low), abs(self.high))


def same_unit(one: str, other: str) -> bool:
    """Say whether two spellings name one unit. Letter case matters only to tell milli from mega."""
    one, other = _plain(one), _plain(other)
    return one.casefold() == other.casefold() and (
        {one[:1], other[:1]} != {"m", "M"} or one[1:] in ("in", "IN")
    )


def _plain(unit: str) -> str:
    unit = "".join(unicodedata.normalize("NFKC", unit).split())
    for spelling, usual in _SPELLINGS.items():
        unit = re.sub(spelling, usual, unit, flags=re.IGNORECASE)
    return unit
