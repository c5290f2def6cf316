"""What a user's `storage=` points at, and how to speak of it without its password."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

# Also what a mistyped URL looks like: taken for a path, its password would end up in a file's name.
_NOT_A_PATH = re.compile(r"^[\w+]{2,}:/|^postgres[\w+]*:|\w:[^/\\]*@|\bpassword\s*=", re.IGNORECASE)
_FORM = "A storage is a file path, or a URL such as postgresql://user:password@host/database."


@dataclass(frozen=True, slots=True)
class Location:
    """An SQLite file or a PostgreSQL database. As text it never shows a password."""

    path: Path | None = None
    url: URL | None = field(default=None, repr=False)

    @classmethod
    def of(cls, storage: object) -> Location:
        """Return the location of a path or URL. No error repeats the text, which may hold a password."""
        if not isinstance(storage, str | os.PathLike | URL):
            raise TypeError(f"{_FORM} This is a {type(storage).__name__}.")
        if isinstance(storage, URL):
            url = storage
        elif _NOT_A_PATH.search(text := os.fsdecode(storage)):
            url = _parse(text)
        else:
            return cls._of_file(text)
        if url.get_backend_name() == "sqlite":
            return cls._of_file(url.database or "")
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise ValueError(f"Studies cannot be stored in {url.get_backend_name()}. {_FORM}")
        return cls(url=url.set(drivername="postgresql+psycopg"))

    @classmethod
    def _of_file(cls, text: str) -> Location:
        if text in ("", ":memory:"):
            raise ValueError(f"{_FORM} For a study in memory, leave storage out.")
        # Resolved now, since an objective may change the working directory.
        return cls(path=Path(text).expanduser().resolve())

    def __str__(self) -> str:
        if self.url is None:
            return str(self.path)
        url = self.url
        return self.redact(
            str(URL.create("postgresql", url.username, None, url.host, url.port, url.database))
        )

    def redact(self, text: str) -> str:
        """Return a text without this location's passwords."""
        if self.url is None:
            return text
        in_query = [values for key, values in self.url.normalized_query.items() if "password" in key.lower()]
        for secret in filter(None, [self.url.password, *(value for values in in_query for value in values)]):
            for spelling in (secret, quote(secret, safe="")):
                text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", "***", text)
        return text


def _parse(text: str) -> URL:
    if not text.startswith("sqlite") and (text.count("@") > 1 or "@" in text.partition("?")[2]):
        raise ValueError(
            "The storage URL is ambiguous. In a user name or password, write @ as %40 and ? as %3F."
        )
    try:
        return make_url(text)
    except (ArgumentError, ValueError):
        pass  # Raised outside the handler, so that the error does not carry the one that quotes the URL.
    raise ValueError(f"The storage is not a valid URL. {_FORM}")
