"""Parsing a user's `storage=`, and showing it without its password."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from sqlalchemy import URL

# This also matches a mistyped URL. If that were taken for a path, its password would end up in a file name.
_NOT_A_PATH = re.compile(r"^[\w+]{2,}:/|^postgres[\w+]*:|\w:[^/\\]*@|password\s*=", re.IGNORECASE)
_KEYWORDS = re.compile(r"(?=.*\b(host|hostaddr|dbname|service)\s*=)\s*\w+\s*=.*\s\w+\s*=")
_URL = re.compile(
    r"(?P<kind>\w+)(\+\w+)?://((?P<user>[^:/@]*)(:(?P<password>[^@]*))?@)?(?P<rest>.*)", re.DOTALL
)
_FORM = "A storage is a file path, or a URL such as postgresql://user:password@host/database."


@dataclass(frozen=True, slots=True)
class Location:
    """An SQLite file, or libpq's keywords for a PostgreSQL database. As text it never shows a password."""

    path: Path | None = None
    keywords: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, storage: object) -> Location:
        """Return the location of a path or URL. No error repeats the text, which may hold a password."""
        if not isinstance(storage, str | os.PathLike | URL):
            raise TypeError(f"{_FORM} This is a {type(storage).__name__}.")
        text = storage.render_as_string(False) if isinstance(storage, URL) else os.fsdecode(storage)
        if not (_NOT_A_PATH.search(text) or _KEYWORDS.match(text)):
            return cls._of_file(text)
        if not (url := _URL.match(text)):
            return cls(keywords=_parse(text))
        if url["kind"] == "sqlite":
            return cls._of_file(text.partition("://")[2].partition("?")[0].removeprefix("/"))
        if url["kind"] not in ("postgresql", "postgres"):
            raise ValueError(f"Studies cannot be stored in {url['kind']}. {_FORM}")
        if text.count("@") > 1 or "@" in text.partition("?")[2]:
            raise ValueError(
                "The storage URL is ambiguous. In a user name or password, write @ as %40 and ? as %3F."
            )
        # These two bypass libpq, which would end a password at a slash and show the rest.
        account = {key: unquote(url[key]) for key in ("user", "password") if url[key]}
        return cls(keywords=account | _parse(f"postgresql://{url['rest']}"))

    @classmethod
    def _of_file(cls, text: str) -> Location:
        if text in ("", ":memory:"):
            raise ValueError(f"{_FORM} For a study in memory, leave storage out.")
        # Resolved now, since an objective may change the working directory.
        return cls(path=Path(text).expanduser().resolve())

    def __str__(self) -> str:
        if self.path is not None:
            return str(self.path)
        user, host, port, name = (self.keywords.get(key, "") for key in ("user", "host", "port", "dbname"))
        return self.redact(f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{name}")

    def redact(self, text: str) -> str:
        """Return a text without this location's passwords."""
        for secret in (value for key, value in self.keywords.items() if "password" in key and value):
            for spelling in (secret, quote(secret, safe="")):
                text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", "***", text)
        return text


def _parse(text: str) -> dict[str, str]:
    """Return the keywords of a URL or a connection string, as libpq itself reads them."""
    try:
        from psycopg import Error
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise ImportError("PostgreSQL storage needs psycopg: pip install 'ridgewalk[postgres]'") from None
    try:
        keywords = {key: str(value) for key, value in conninfo_to_dict(text).items()}
        # Where the @ or a space is missing, the password is read as a part of another value.
        others = " ".join(value for key, value in keywords.items() if "password" not in key)
        if re.fullmatch(r"[\d,]*", keywords.get("port", "")) and "password=" not in others.lower():
            return keywords
    except (Error, ValueError):
        pass  # Our error is raised below, so that it does not chain the one that quotes the text.
    raise ValueError(f"The storage is not a valid URL or connection string. {_FORM}")
