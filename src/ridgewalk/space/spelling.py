"""Finding the columns of a user's table whose names nearly match a parameter's."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

# This similarity lets two of four letters change places.
_SIMILAR = 0.75
_SHORTEST_ABBREVIATION, _MOST_SHOWN = 4, 5


def _stem(name: Any) -> str:
    """Return a name without its case, unit and punctuation."""
    return re.sub(r"[(\[].*|[\W_]", "", str(name).casefold())


def _pairs(absent: Iterable[str], spare: Iterable[Any]) -> Iterator[tuple[Any, str]]:
    # Names with different numbers, such as x1 and x2, are never taken for each other.
    by_numbers: dict[tuple[str, ...], dict[str, Any]] = defaultdict(dict)
    for name in spare:
        if stem := _stem(name):
            by_numbers[tuple(re.findall(r"\d+", stem))][stem] = name
    for name in absent:
        others = by_numbers[tuple(re.findall(r"\d+", stem := _stem(name)))]
        close = difflib.get_close_matches(stem, others, _MOST_SHOWN, _SIMILAR)
        for other, column in others.items():
            short, long = sorted((stem, other), key=len)
            if other in close or (len(short) >= _SHORTEST_ABBREVIATION and long.startswith(short)):
                yield column, name


def misspellings(absent: Iterable[str], spare: Iterable[Any]) -> str:
    """Return, as text, the first few spare names that look like an absent one."""
    return " and ".join(f"{a!r} for {b!r}" for a, b in islice(_pairs(absent, spare), _MOST_SHOWN))
