"""Text cells: what counts as missing, and when two spellings name the same thing."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

SPREADSHEET_ERRORS = frozenset(
    {"#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!", "#error!"}
)
# What stands for a missing number. Among labels, "Na" is sodium and "none" is a choice.
MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "nd", "n.d.", "<na>", "missing"})
_MISSING_LABELS = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>"})
_FILLER = re.compile(r"[-–—*.?/_\s]*")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\ufeff"))
_UNIT = re.compile(r"\s*(\(.*\)|\[.*\]|/.*|, .*)$")
# A spreadsheet runs text that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


def clean(text: str) -> str:
    """Return text without padding, colour codes and invisible characters, and with its accents composed."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return unicodedata.normalize("NFC", _COLOUR.sub("", text).translate(_INVISIBLE)).strip()


def is_missing(text: str) -> bool:
    lowered = text.strip().lower()
    return lowered in MISSING or lowered in SPREADSHEET_ERRORS or bool(_FILLER.fullmatch(lowered))


def is_missing_label(text: str) -> bool:
    return text in _MISSING_LABELS or text.lower() in SPREADSHEET_ERRORS


def escape(text: str) -> str:
    """Return text that no spreadsheet takes for a formula. `unescape` undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def fold(text: str) -> str:
    """Return a key that ignores letter case and width, spacing, and a closing period."""
    words = unicodedata.normalize("NFKC", clean(text)).casefold().replace("_", " ").split()
    return " ".join(words).rstrip(".。")


def loose_keys(name: str) -> set[str]:
    """Return what a column may be called: its name with or without the unit, as `uncommented` spells it."""
    return {uncommented(name), uncommented(_UNIT.sub("", name))} - {""}


def uncommented(name: str) -> str:
    """Return the folded name without the mark that makes a header a comment."""
    return fold(name).lstrip("#% ") or fold(name)


def matches(wanted: str, names: Sequence[str], *, units: bool = False) -> list[int]:
    """Return the positions of the names that match best: exactly, in any case, or with a unit appended."""
    if found := [i for i, name in enumerate(names) if name == wanted]:
        return found
    for key in (clean, fold):
        target = key(wanted)
        if found := [i for i, name in enumerate(names) if key(name) == target]:
            return found
    return [i for i, name in enumerate(names) if uncommented(wanted) in loose_keys(name)] if units else []


def stray_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each rare spelling of a label to the usual one. Two common ones, such as CO and Co, both stay."""
    usual: dict[str, str] = {}
    strays = {}
    for label, count in counts.most_common():
        other = usual.setdefault(fold(label), label)
        if other != label and count <= max(1, counts[other] // 20) < counts[other]:
            strays[label] = other
    return strays
