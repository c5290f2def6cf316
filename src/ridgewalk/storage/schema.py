"""The tables of a storage and the JSON in their rows, as docs/reference/storage-format.md describes."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table, Text

from ridgewalk.storage.values import SettingCodec
from ridgewalk.trial import State

# A storage stays at version 1 until one of its studies needs what version 2 added.
VERSION = 2
# The fields of a change that a reader of version 1 would misread.
FIELDS_OF_VERSION_2 = {"queued", "resumed", "pause_at"}
_SETTINGS, _TIMES = ("params", "constants", "queued"), ("started", "finished", "resumed")

metadata = MetaData()
formats = Table("ridgewalk_format", metadata, Column("version", Integer, nullable=False))
studies = Table(
    "ridgewalk_studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("json", Text, nullable=False),
    Column("checksum", BigInteger, nullable=False),
)
changes = Table(
    "ridgewalk_changes",
    metadata,
    Column("study", Integer, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("json", Text, nullable=False),
    Column("checksum", BigInteger, nullable=False),
)
# This is created by the upgrade to version 2. Candidates are large, so they are kept out of the definition,
# which is read often.
tables = Table(
    "ridgewalk_tables",
    MetaData(),
    Column("key", Text, primary_key=True),
    Column("json", Text, nullable=False),
)
heartbeats = Table(
    "ridgewalk_heartbeats",
    metadata,
    Column("runner", Text, primary_key=True),
    Column("seen", BigInteger, nullable=False),
)


def seal(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return a document's columns. As ASCII text, every number and character survives both databases."""
    text = json.dumps(document, separators=(",", ":"))
    return {"json": text, "checksum": zlib.crc32(text.encode())}


def unseal(text: str, checksum: int) -> dict[str, Any]:
    """Undo `seal`, or raise ValueError."""
    if not isinstance(text, str) or zlib.crc32(text.encode()) != checksum:
        raise ValueError("a record does not match its checksum")
    return dict(json.loads(text))


def change_to_json(number: int | None, change: Mapping[str, Any], codec: SettingCodec) -> dict[str, Any]:
    """Return the stored form of a change to a trial, or without a number to the queue."""
    stored = {"number": number, **change}
    for name in _SETTINGS:
        if name in change:
            stored[name] = codec.encode(change[name])
    for name in _TIMES:
        if change.get(name):
            stored[name] = change[name].isoformat()
    return stored


def change_from_json(stored: Mapping[str, Any], codec: SettingCodec) -> tuple[int | None, dict[str, Any]]:
    """Undo `change_to_json`."""
    change = dict(stored)
    for name in _SETTINGS:
        if name in change:
            change[name] = codec.decode(change[name])
    if "state" in change:
        change["state"] = State(change["state"])
    if "steps" in change:
        change["steps"] = tuple(map(tuple, change["steps"]))
    for name in _TIMES:
        if change.get(name):
            change[name] = datetime.fromisoformat(change[name])
    return change.pop("number"), change
