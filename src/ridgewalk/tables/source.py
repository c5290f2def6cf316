"""A file's bytes and text, within the stated limits."""

from __future__ import annotations

import codecs
import io
import re
from itertools import islice
from pathlib import Path

MAX_FILE_BYTES = 1_000_000_000
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp932", "gb18030", "cp1252"]
_DETECTION_LINES = 20


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Return a file's content, or refuse one that is empty or past the limit."""
    size = path.stat().st_size
    if size <= limit:
        with path.open("rb") as file:
            data = file.read(size or limit + 1)  # A pipe has no size.
        size = len(data)
    if size > limit:
        raise ValueError(f"{path} is larger than the limit of {limit / 1e6:,.0f} MB. Split it, or trim it.")
    if not size:
        raise ValueError(f"{path} is empty. Save or export it again.")
    return data


def as_utf8(data: bytes, path: Path, encoding: str | None) -> tuple[bytes, str]:
    """Return the text in UTF-8, with \\n or \\r\\n ending every line, and its original encoding."""
    if encoding or not data.isascii():
        import chardet

        # Rows of digits say nothing of the encoding, and would drown out the few words that do.
        lines = b"".join(islice((line for line in io.BytesIO(data) if not line.isascii()), _DETECTION_LINES))
        encoding = encoding or chardet.detect(lines, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        try:
            encoding = codecs.lookup(encoding).name
            data = data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
        except LookupError:
            raise ValueError(f"There is no encoding {encoding!r}. Try --encoding utf-8, or cp1252.") from None
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"{path}, line {line}: this is not {encoding} text. Save the file as UTF-8, or name a "
                "table's encoding, as in --encoding cp1251."
            ) from None
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    # Every parser takes \r\n as it is, and replacing it would take as long as parsing.
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, encoding or "utf-8"
