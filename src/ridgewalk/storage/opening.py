"""Finding a study in a storage, or making it there. Nothing is written until all has been checked."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Connection, insert, inspect, select, update

from ridgewalk.errors import StorageError
from ridgewalk.storage import schema
from ridgewalk.storage.database import Database
from ridgewalk.storage.definition import Definition
from ridgewalk.storage.journal import Journal
from ridgewalk.storage.ledger import Ledger
from ridgewalk.storage.location import Location
from ridgewalk.storage.schema import formats, studies
from ridgewalk.storage.values import SettingCodec


def open_stored(storage: object, name: str | None) -> tuple[str, Definition, Ledger]:
    """Return a stored study's name, definition and history."""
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
        definition = _definition(database, row)
        return row.name, definition, _ledger(database, row.id, definition, SettingCodec(definition.space))


def create_or_resume(
    storage: object, name: str, given: Definition, *, kept: Collection[str]
) -> tuple[Definition, Ledger]:
    """Return a study's definition and history, after storing it or its changed definition."""
    codec = SettingCodec(given.space)
    with _connected(storage, create=True) as database:
        row = (database.run(partial(_studies, database)) or {}).get(name)
        if row is None:
            row = _create(database, name, schema.seal(given.to_json(codec)))
        stored = _definition(database, row)
        definition = given.following(stored, kept=kept)
        ledger = _ledger(database, row.id, definition, codec)
        definition.check_new_limits(stored, ledger.history.trials)
        columns = schema.seal(definition.to_json(codec))
        if columns["json"] != row.json:
            statement = update(studies).where(studies.c.id == row.id).values(columns)
            database.run(partial(database.backend.prepare, new=False))
            database.write("studies", lambda connection: connection.execute(statement))
        return definition, ledger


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
    if version != schema.VERSION or not schema.metadata.tables.keys() <= set(tables):
        raise database.damaged("a table or its format version is missing")
    return {row.name: row for row in connection.execute(select(studies).order_by(studies.c.id))}


def _create(database: Database, name: str, columns: dict[str, Any]) -> Any:
    """Return a new study's row, or that of the process that was quicker to make it."""

    def create(connection: Connection) -> Any:
        rows = _studies(database, connection)
        if rows is None:
            schema.metadata.create_all(connection, checkfirst=False)
            connection.execute(insert(formats).values(version=schema.VERSION))
        if name not in (rows or ()):
            connection.execute(insert(studies).values(name=name, **columns))
        return connection.execute(select(studies).where(studies.c.name == name)).one()

    database.run(
        lambda connection: database.backend.prepare(connection, new=_studies(database, connection) is None)
    )
    return database.write("studies", create)


def _definition(database: Database, row: Any) -> Definition:
    try:
        return Definition.from_json(schema.unseal(row.json, row.checksum))
    except (ValueError, KeyError, TypeError) as error:
        raise database.damaged(error) from None


def _ledger(database: Database, study: int, definition: Definition, codec: SettingCodec) -> Ledger:
    ledger = Ledger(definition.goal, Journal(database, study, codec))
    with ledger.reading():
        return ledger
