"""Users' names and values as text that a picture or a page can hold."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ridgewalk.tables.words import printable

_PASSWORD = re.compile(r"(://[^\s:/@]*:)[^\s@]+(?=@)|(password=)[^\s&\"']+", re.IGNORECASE)
_SECRET_NAME = re.compile(r"(password|passwd|secret|token|key)$", re.IGNORECASE)


def fewest_digits(numbers: Sequence[float]) -> int:
    """Return how many significant digits, from three up, tell these numbers apart."""
    return next((n for n in range(3, 17) if len({f"{v:.{n}g}" for v in numbers}) == len(numbers)), 17)


def _masked(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


def without_secrets(constants: Mapping[str, Any]) -> dict[str, Any]:
    """Return the constants, with the text of any that is named as a credential masked."""
    return {
        name: "***" if isinstance(value, str | bytes) and _SECRET_NAME.search(name) else value
        for name, value in constants.items()
    }


def in_full(text: str) -> str:
    """Return an error or a note with all its lines, but without the password of any address in it."""
    return printable(_masked(text).replace("\r\n", "\n").expandtabs(4))


def shown(value: Any, limit: int | None = None) -> str:
    """Return a value on one line, with passwords masked and floats to six digits.

    Text longer than `limit` is shortened in the middle.
    """
    text = f"{value:.6g}" if isinstance(value, float) else re.sub(r"\s*\n\s*", " ", str(value))
    text = printable(_masked(text))
    if limit is None or len(text) <= limit:
        return text
    # Names such as model__step__learning_rate differ at the end.
    return f"{text[: limit // 2]}…{text[len(text) - (limit - 1) // 2 :]}"
