"""One study's changes in a database. They are only ever appended, each under the next revision number."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from sqlalchemy import BigInteger, Connection, bindparam, cast, delete, extract, func, insert, select

from ridgewalk.errors import StorageError
from ridgewalk.storage import schema
from ridgewalk.storage.database import Database
from ridgewalk.storage.ledger import Overtaken
from ridgewalk.storage.schema import changes, heartbeats
from ridgewalk.storage.values import SettingCodec

_FROM_REVISION = (
    select(changes.c.revision, changes.c.json, changes.c.checksum)
    .where(changes.c.study == bindparam("study"), changes.c.revision >= bindparam("revision"))
    .order_by(changes.c.revision)
)
_APPEND = insert(changes)
# The database's clock, since those of the machines may disagree.
_NOW = cast(extract("epoch", func.now()), BigInteger)
_SECONDS_A_DAY = 86_400


class Journal:
    """Reads and appends the changes of one study, and keeps its runners' heartbeats."""

    def __init__(self, database: Database, study: int, codec: SettingCodec) -> None:
        self.database, self._study, self._codec = database, study, codec
        self._prepared = False
        # The revision and checksum of the last change seen, which tell this study from a remade one.
        self._latest = 0, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Journal, (self.database, self._study, self._codec)

    def _rows(self, connection: Connection, revision: int) -> Sequence[Any]:
        return connection.execute(_FROM_REVISION, {"study": self._study, "revision": revision}).all()

    def read(self, revision: int, *, lock: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
        """Give the changes after a revision, as (trial number, fields). `lock` first shuts out writers."""

        def fetch(connection: Connection) -> Sequence[Any]:
            if lock:
                self._begin(connection)
            return self._rows(connection, revision)

        rows = self.database.run(fetch)
        if revision and not (rows and self._is_known(rows[0], revision)):
            raise StorageError(
                f"{self.database.location} was replaced, or has lost changes. Open the study again."
            )
        for expected, (found, text, checksum) in enumerate(rows[1:] if revision else rows, revision + 1):
            try:
                if found != expected:
                    raise ValueError(f"change {expected} is missing")
                change = schema.change_from_json(schema.unseal(text, checksum), self._codec)
            except (ValueError, KeyError, TypeError) as error:
                raise self.database.damaged(error) from None
            self._latest = found, checksum
            yield change

    def _is_known(self, row: Any, revision: int) -> bool:
        return bool(
            row.revision == revision and (self._latest[0] != revision or self._latest[1] == row.checksum)
        )

    def _prepare(self, connection: Connection) -> None:
        if not self._prepared:
            self.database.backend.prepare(connection, new=False)
            self._prepared = True

    def _begin(self, connection: Connection) -> None:
        self._prepare(connection)
        self.database.begin(connection, f"study {self._study}")

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep the connection for this thread, and on leaving end any transaction that was not committed."""
        with self.database.lock:
            try:
                yield
            finally:
                self.database.roll_back()

    def commit(self, revision: int, pending: Sequence[tuple[int, Mapping[str, Any]]]) -> None:
        """Append changes durably after a revision that was read with `lock`."""
        rows = [
            {"study": self._study, "revision": at, **schema.seal(schema.change_to_json(*change, self._codec))}
            for at, change in enumerate(pending, revision + 1)
        ]

        def append(connection: Connection) -> None:
            if not self.database.in_transaction:  # A fault ended it, perhaps after the commit had landed.
                self._begin(connection)
                later = self._rows(connection, revision + 1)
                if [row.json for row in later[: len(rows)]] == [row["json"] for row in rows]:
                    return
                if later:
                    raise Overtaken(
                        f"The connection to {self.database.location} broke, and nothing was stored."
                    )
            connection.execute(_APPEND, rows)
            self.database.commit(connection)

        self.database.run(append)
        self._latest = rows[-1]["revision"], rows[-1]["checksum"]

    def beat(self, runner: str, *, patient: bool) -> None:
        """Record that a runner is alive now, and forget those long dead."""

        def renew(connection: Connection) -> None:
            connection.execute(delete(heartbeats).where(heartbeats.c.runner == runner))
            if patient:
                connection.execute(delete(heartbeats).where(heartbeats.c.seen < _NOW - _SECONDS_A_DAY))
            connection.execute(insert(heartbeats).values(runner=runner, seen=_NOW))

        with nullcontext() if patient else self.database.impatiently():
            self.database.run(self._prepare)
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
