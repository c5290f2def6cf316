"""Bytes and text from the user's files, and the guard that keeps those files from being written over."""

from __future__ import annotations

import codecs
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from pathlib import Path

MAX_FILE_BYTES = 1_000_000_000
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp932", "gb18030", "cp1252"]
_TELLING_LINES = 20

MODEL = re.compile(rb'\s*\{\s*"format":\s*"ridgewalk-model"')
REPORT = re.compile(rb"\s*<!DOCTYPE html>.{0,4000}?Ridgewalk report</title>", re.DOTALL)
# Matplotlib signs a PDF file near its end, and other pictures near their start.
PICTURE = re.compile(rb"%PDF[^\n]*\n%\xac\xdc \xab\xba.*\(Matplotlib|.{0,1000}?Matplotlib", re.DOTALL)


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


def decode(data: bytes, path: Path, encoding: str | None) -> tuple[str, str]:
    """Return the text, with \\n for every line end, and the encoding's name."""
    import chardet

    if encoding is None:
        # Rows of digits say nothing of the encoding, and would drown out the few words that do.
        lines = islice(filterfalse(bytes.isascii, io.BytesIO(data)), _TELLING_LINES)
        encoding = chardet.detect(b"".join(lines), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    try:
        encoding = codecs.lookup(encoding).name
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}. Try --encoding utf-8, or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: this is not {encoding} text. Save the file as UTF-8, or name a "
            "table's encoding with --encoding, such as cp1251."
        ) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff"), encoding


def check_output(path: Path | None, replaceable: re.Pattern[bytes] | None = None) -> None:
    """Refuse, before any work, a path that cannot be written or that may hold the user's data.

    Only a file whose content `replaceable` matches, as an earlier output does, may exist already.
    """
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not (replaceable and _is_earlier_output(path, replaceable)):
        raise ValueError(f"{path} exists and may hold results, so it is not written over. Choose a new name.")
    if not path.parent.is_dir():
        raise ValueError(f"There is no folder {path.parent} to hold {path.name}. Create it first.")


def _is_earlier_output(path: Path, mark: re.Pattern[bytes]) -> bool:
    # An empty file, such as mktemp makes, holds nothing to lose.
    return path.is_file() and (not path.stat().st_size or bool(mark.match(path.read_bytes())))


@contextmanager
def drafted(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a name to write to, which becomes `path` once it is whole. A failure leaves nothing behind."""
    target = path.resolve()
    draft = target.with_name(f".ridgewalk-{os.getpid()}{path.suffix}")
    try:
        yield draft
        target.touch(exist_ok=replace)  # Another program may have taken the name meanwhile.
        shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
