"""Text cells: what counts as missing, and when two spellings name the same thing."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ridgewalk.tables.numbers import read_number

# In numeric columns these match in any letter case. Among labels the case must match, as "Na" is sodium.
MISSING = frozenset({"", "NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NaT", "NULL", "<NA>"})
# These may be real labels.
_NO_NUMBER = {word.lower() for word in MISSING} | {"none", "nd", "n.d.", "missing"}
SPREADSHEET_ERROR = re.compile(r"#(div/0!|n/a|name\?|(null|num|ref|value|spill|calc|error)!)", re.IGNORECASE)
_FILLER = re.compile(r"[-–—*.…:?/_\s]*")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# These move a terminal's cursor, break or reorder a line, or are illegal in SVG.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\ufeff"))
_UNIT = re.compile(r"\s*(?:\((.*)\)|\[(.*)\]|/(.*)|, (.*))$")
# A spreadsheet runs text that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_HARMLESS = re.compile(r"-+|\+|[+-][\d.,]+([eE][+-]?\d+)?%?")
_ID = re.compile(
    r"(.*[ .])?(id|index|idx|no|nr|num|number)|.*#|n°|№|unnamed: \d+|(row ?name|row|run|trial|obs|observation"
    r"|sample|specimen|subject|case|record|entry|item|point|pt|experiment|exp|test|serial|seq)s?"
)


def clean(text: str) -> str:
    """Return text without padding, colour codes and invisible characters, and with its accents composed."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return unicodedata.normalize("NFC", _COLOUR.sub("", text).translate(_INVISIBLE)).strip()


def is_missing(text: str, *, label: bool = False) -> bool:
    """Say whether a cell stands for no value, in a column of numbers or dates, or in one of labels."""
    if text in MISSING or SPREADSHEET_ERROR.fullmatch(text):
        return True
    return not label and (text.strip().lower() in _NO_NUMBER or bool(_FILLER.fullmatch(text)))


def escape(text: str) -> str:
    """Return text that no spreadsheet takes for a formula. `unescape` undoes it."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def fold(text: str) -> str:
    """Return a key that ignores letter case and width, spacing, and a closing period."""
    words = unicodedata.normalize("NFKC", clean(text)).casefold().replace("_", " ").split()
    return " ".join(words).rstrip(".。")


def alike(one: str, other: str) -> bool:
    """Say whether two labels differ at most in their numbers, as S9 and S10 do."""
    return re.split(r"\d+", one) == re.split(r"\d+", other)


def is_id(name: str) -> bool:
    """Say whether a heading names a column of row identifiers."""
    return bool(_ID.fullmatch(fold(name)))


def split_unit(name: str) -> tuple[str, str]:
    """Return "Load" and "N" for "Load (N)", "Load [N]", "Load/N" and "Load, N"."""
    found = _UNIT.search(name)
    return (name[: found.start()], "".join(filter(None, found.groups())).strip()) if found else (name, "")


def loose_keys(name: str) -> set[str]:
    """Return what a column may be called: its name with or without the unit, as `uncommented` spells it."""
    return {uncommented(name), uncommented(split_unit(name)[0])} - {""}


def uncommented(name: str) -> str:
    """Return the folded name without the mark that makes a header a comment."""
    return fold(name).lstrip("#% ") or fold(name)


def matches(wanted: str, names: Sequence[str], *, units: bool = False) -> list[int]:
    """Return the positions of the names that match best: exactly, in any case, or with a unit appended."""
    for key in (str, clean, fold):
        target = key(wanted)
        if found := [i for i, name in enumerate(names) if key(name) == target]:
            return found
    return [i for i, name in enumerate(names) if uncommented(wanted) in loose_keys(name)] if units else []


def matching_labels(text: str, labels: Sequence[str]) -> list[int]:
    """Return the positions of the labels that a cell could mean. A spreadsheet turns "007" into 7."""
    if (found := matches(text, labels)) or not (reading := read_number(text)):
        return found
    numbers = enumerate(map(read_number, labels))
    return [at for at, n in numbers if n and n.unit == reading.unit and n.preferring(".") in reading[:2]]


def rare_variants(counts: Counter[str]) -> dict[str, str]:
    """Map each rare spelling of a label to the usual one. Two common spellings, such as CO and Co, stay."""
    usual: dict[str, str] = {}
    variants = {}
    for label, count in counts.most_common():
        other = usual.setdefault(fold(label), label)
        if other != label and count <= max(1, counts[other] // 20) < counts[other]:
            variants[label] = other
    return variants


def did_you_mean(text: str, known: Iterable[str], otherwise: str = "") -> str:
    """Return a question about the known name that is nearest to a text, or `otherwise` if none is near."""
    names = {fold(name): name for name in known if name}
    close = difflib.get_close_matches(fold(text), names, n=1)
    return f"Did you mean {names[close[0]]!r}?" if close else otherwise


def printable(text: str) -> str:
    """Return the text with every control character except the newline escaped."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def listing(items: Iterable[Any], limit: int = 10) -> str:
    """Return the first few items as Python spells them, and how many are left."""
    items = list(items)
    shown = ", ".join(repr(item[:60] if isinstance(item, str) else item) for item in items[:limit])
    return shown + (f" and {len(items) - limit:,} more" if len(items) > limit else "")
