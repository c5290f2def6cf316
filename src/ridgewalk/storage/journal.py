"""One study in a database: its definition, and an append-only log of changes numbered by revision."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from sqlalchemy import (
    BigInteger,
    Connection,
    bindparam,
    cast,
    delete,
    extract,
    func,
    insert,
    literal_column,
    select,
    union_all,
    update,
)

from ridgewalk.errors import Overtaken, StorageError
from ridgewalk.space.candidates import Table
from ridgewalk.storage import schema
from ridgewalk.storage.database import Database
from ridgewalk.storage.definition import Definition
from ridgewalk.storage.schema import changes, formats, heartbeats, studies
from ridgewalk.storage.values import SettingCodec

Change = tuple[int | None, dict[str, Any]]

# This selects the changes from a revision on. The definition comes first, as revision 0, unless its checksum
# is already known.
_SELECT_UPDATES = union_all(
    select(literal_column("0").label("revision"), studies.c.json, studies.c.checksum).where(
        studies.c.id == bindparam("study"), studies.c.checksum != bindparam("known")
    ),
    select(changes.c.revision, changes.c.json, changes.c.checksum).where(
        changes.c.study == bindparam("study"), changes.c.revision >= bindparam("revision")
    ),
).order_by("revision")
_APPEND = insert(changes)
_TO_VERSION_2 = update(formats).where(formats.c.version < 2).values(version=2)
# This is the database's clock, since those of the machines may disagree.
_NOW = cast(extract("epoch", func.now()), BigInteger)
_SECONDS_A_DAY = 86_400
# The key of the lock under which a storage's tables and studies are created.
CREATION = "studies"


def prepare_for(definition: Definition, codec: SettingCodec, connection: Connection) -> None:
    """Bring a storage to the version that a definition needs, and store the definition's tables."""
    if definition.version == 1:
        return
    schema.tables.create(connection, checkfirst=True)
    connection.execute(_TO_VERSION_2)
    stored = set(connection.scalars(select(schema.tables.c.key)))
    for table in definition.tables:
        if table.key not in stored:
            key, text = codec.text_of(table)
            if key not in stored:
                connection.execute(insert(schema.tables).values(key=key, json=text))
                stored.add(key)


class Journal:
    """Reads and writes one study, and keeps its runners' heartbeats."""

    def __init__(self, database: Database, study: int, codec: SettingCodec) -> None:
        self.database, self._study, self._codec = database, study, codec
        # The revision and checksum of the last change seen, which tell this study from a remade one.
        self._latest = 0, 0
        # The tables seen so far by their keys, which need not be read again.
        self.tables: dict[str, Table] = {}
        # The definition last seen, and its checksum.
        self._defined: tuple[Definition | None, int] = None, -1

    def __reduce__(self) -> tuple[Any, ...]:
        return Journal, (self.database, self._study, self._codec)

    def _updates(self, connection: Connection, revision: int) -> tuple[Any, Sequence[Any]]:
        """Return the definition's row if it has changed, and the changes' rows from a revision on."""
        known = {"study": self._study, "revision": revision, "known": self._defined[1]}
        rows = connection.execute(_SELECT_UPDATES, known).all()
        return (rows[0], rows[1:]) if rows and not rows[0].revision else (None, rows)

    def read(self, revision: int, *, lock: bool = False) -> tuple[Definition, Iterator[Change]]:
        """Return the definition, and the changes after a revision. `lock` first shuts out other writers.

        The definition is the same object for as long as the stored one stays the same.
        """

        def fetch(connection: Connection) -> tuple[Any, Sequence[Any]]:
            if lock:
                self._begin(connection)
            return self._updates(connection, revision)

        redefined, rows = self.database.run(fetch)
        if redefined is not None:
            with self.database.decoding():
                stored = schema.unseal(redefined.json, redefined.checksum)
                self._defined = Definition.from_json(stored, self._codec, self._table), redefined.checksum
        definition = self._defined[0]
        if definition is None or (revision and not (rows and self._is_known(rows[0], revision))):
            raise StorageError(
                f"{self.database.location} was replaced, or has lost changes. Open the study again."
            )
        return definition, self._decoded(rows[1:] if revision else rows, revision + 1)

    def _table(self, key: str) -> Table:
        if key not in self.tables:
            statement = select(schema.tables.c.json).where(schema.tables.c.key == key)
            text = self.database.run(lambda connection: connection.scalar(statement))
            if text is None or hashlib.sha256(text.encode()).hexdigest() != key:
                raise ValueError("its candidates or related studies do not match their checksum")
            self.tables[key] = Table.from_json(json.loads(text), self._codec.decode_value)
            self.tables[key].key = key
        return self.tables[key]

    def _decoded(self, rows: Sequence[Any], first: int) -> Iterator[Change]:
        with self.database.decoding():
            for expected, (found, text, checksum) in enumerate(rows, first):
                if found != expected:
                    raise ValueError(f"change {expected} is missing")
                change = schema.change_from_json(schema.unseal(text, checksum), self._codec)
                self._latest = found, checksum
                yield change

    def _is_known(self, row: Any, revision: int) -> bool:
        return bool(
            row.revision == revision and (self._latest[0] != revision or self._latest[1] == row.checksum)
        )

    def holds(self, definition: Definition) -> bool:
        """Say whether a definition equals the stored one that was last read. If so, later reads return it."""
        checksum = schema.seal(definition.to_json(self._codec))["checksum"]
        if same := bool(checksum == self._defined[1]):
            self._defined = definition, checksum
        return same

    def _begin(self, connection: Connection) -> None:
        self.database.begin(connection, f"study {self._study}")

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep the connection for this thread, and on leaving end any transaction that was not committed."""
        with self.database.lock:
            try:
                yield
            finally:
                self.database.roll_back()

    def commit(self, revision: int, pending: Sequence[Change], definition: Definition) -> None:
        """Durably append changes after a revision that was read with `lock`, and store a new definition."""
        rows = [
            {"study": self._study, "revision": at, **schema.seal(schema.change_to_json(*change, self._codec))}
            for at, change in enumerate(pending, revision + 1)
        ]
        sealed = None if definition is self._defined[0] else schema.seal(definition.to_json(self._codec))

        def write(connection: Connection) -> None:
            if sealed:
                self.database.backend.lock(connection, CREATION)
                prepare_for(definition, self._codec, connection)
                connection.execute(update(studies).where(studies.c.id == self._study).values(sealed))
            if any(change.keys() & schema.FIELDS_OF_VERSION_2 for _, change in pending):
                connection.execute(_TO_VERSION_2)
            if rows:
                connection.execute(_APPEND, rows)

        def append(connection: Connection) -> None:
            if not self.database.in_transaction:  # A fault ended it, perhaps after the commit had landed.
                self._begin(connection)
                redefined, later = self._updates(connection, revision + 1)
                if rows and [row.json for row in later[: len(rows)]] == [row["json"] for row in rows]:
                    return
                if sealed and not rows and redefined and redefined.json == sealed["json"]:
                    return
                if later or redefined:
                    raise Overtaken(
                        f"The connection to {self.database.location} broke, and nothing was stored."
                    )
            self.database.commit(connection, write)

        if rows or sealed:
            self.database.run(append)
        if rows:
            self._latest = rows[-1]["revision"], rows[-1]["checksum"]
        if sealed:
            self._defined = definition, sealed["checksum"]

    def beat(self, runner: str, *, patient: bool) -> None:
        """Record that a runner is alive now, and forget those long dead."""

        def renew(connection: Connection) -> None:
            connection.execute(delete(heartbeats).where(heartbeats.c.runner == runner))
            if patient:
                connection.execute(delete(heartbeats).where(heartbeats.c.seen < _NOW - _SECONDS_A_DAY))
            connection.execute(insert(heartbeats).values(runner=runner, seen=_NOW))

        with nullcontext() if patient else self.database.impatiently():
            self.database.write(runner, renew)

    def retire(self, runner: str) -> None:
        """Record that a runner has ended."""
        with self.database.impatiently():
            statement = delete(heartbeats).where(heartbeats.c.runner == runner)
            self.database.write(runner, lambda connection: connection.execute(statement))

    def heartbeats(self, seconds: float) -> dict[str, int]:
        """Return when each runner last beat, for those that did within this many seconds."""
        statement = select(heartbeats.c.runner, heartbeats.c.seen).where(
            heartbeats.c.seen >= _NOW - round(seconds)
        )
        return self.database.run(lambda connection: {row[0]: row[1] for row in connection.execute(statement)})
