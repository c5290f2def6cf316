"""Finding a study in a storage, or making it there. Nothing is written until all has been checked."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Connection, insert, inspect, select

from ridgewalk.errors import StorageError
from ridgewalk.storage import schema
from ridgewalk.storage.database import Database
from ridgewalk.storage.definition import Definition
from ridgewalk.storage.journal import CREATION, Journal, prepare_for
from ridgewalk.storage.ledger import Ledger
from ridgewalk.storage.location import Location
from ridgewalk.storage.schema import formats, studies
from ridgewalk.storage.values import SettingCodec


def open_stored(storage: object, name: str | None) -> tuple[str, Ledger]:
    """Return a stored study's name and ledger."""
    with _connected(storage, create=False) as database:
        rows = database.run(partial(_studies, database)) or {}
        names = ", ".join(map(repr, rows))
        if not rows:
            raise StorageError(
                f"{database.location} holds no study yet. Make one with Study(space, storage=...)."
            )
        if name is None and len(rows) > 1:
            raise StorageError(f"{database.location} holds several studies: {names}. Give the name of one.")
        if name is not None and name not in rows:
            raise StorageError(f"{database.location} holds no study named {name!r}, only {names}.")
        row = rows[name or next(iter(rows))]
        with database.decoding():
            definition = Definition.from_json(schema.unseal(row.json, row.checksum))
        ledger = Ledger(definition, Journal(database, row.id, SettingCodec(definition.space)))
        with ledger.reading():
            return row.name, ledger


def names_in(storage: object) -> list[str]:
    """Return the names of a storage's studies."""
    with _connected(storage, create=False) as database, closing(database):
        return list(database.run(partial(_studies, database)) or ())


def create_or_resume(
    storage: object, name: str, given: Definition, kept: Collection[str], block: ExitStack | None
) -> Ledger:
    """Return a study's ledger, after storing the study or its changed definition.

    With a `block`, the change is part of a transaction that stays open until that block ends.
    """
    codec = SettingCodec(given.space)
    with _connected(storage, create=True) as database:
        row = (database.run(partial(_studies, database)) or {}).get(name)
        if row is None:
            row = _create(database, name, given, codec)
        journal = Journal(database, row.id, codec)
        journal.tables = {codec.key_of(table): table for table in given.tables}
        ledger = Ledger(given, journal)

        def successor() -> Definition:
            definition = given.as_successor_of(ledger.definition, kept=kept)
            definition.check_trials(ledger.definition, ledger.history.trials)
            return definition

        with ledger.reading():
            definition = successor()
        if journal.holds(definition):
            ledger.redefine(definition)
        else:
            if block is not None:
                block.enter_context(ledger.transaction())
            ledger.atomically(lambda: ledger.redefine(successor()))
        return ledger


@contextmanager
def _connected(storage: object, *, create: bool) -> Iterator[Database]:
    database = Database(Location.of(storage), create=create)
    try:
        if not database.run(database.backend.check):
            raise database.damaged("its pages are inconsistent")
        yield database
    except BaseException:
        database.close()
        raise


def _studies(database: Database, connection: Connection) -> dict[str, Any] | None:
    """Return the studies' rows by name, or None for an empty database. Refuse one that is not ours to use."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return None
    if formats.name not in tables:
        raise StorageError(
            f"{database.location} belongs to another program: it has the table {tables[0]!r}. "
            "It was left unchanged. Use a new file, database or schema."
        )
    version = connection.scalar(select(formats.c.version))
    if isinstance(version, int) and version > schema.VERSION:
        raise StorageError(
            f"{database.location} has format version {version}, from a newer Ridgewalk; this one reads up to "
            f"version {schema.VERSION}. It was left unchanged. Upgrade Ridgewalk."
        )
    if version not in range(1, schema.VERSION + 1) or not schema.metadata.tables.keys() <= set(tables):
        raise database.damaged("a table or its format version is missing")
    return {row.name: row for row in connection.execute(select(studies).order_by(studies.c.id))}


def _create(database: Database, name: str, given: Definition, codec: SettingCodec) -> Any:
    """Create a study and return its row, or return the row of another process that created it first."""

    def create(connection: Connection) -> Any:
        rows = _studies(database, connection)
        if rows is None:
            schema.metadata.create_all(connection, checkfirst=False)
            connection.execute(insert(formats).values(version=1))
        if name not in (rows or ()):
            prepare_for(given, codec, connection)
            connection.execute(insert(studies).values(name=name, **schema.seal(given.to_json(codec))))
        return connection.execute(select(studies).where(studies.c.name == name)).one()

    return database.write(CREATION, create)
