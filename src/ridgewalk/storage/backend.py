"""What differs between SQLite and PostgreSQL: connecting, locking, and the meaning of their errors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import Any

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError


class Fault(Enum):
    """The kind of a database error, which decides whether to retry."""

    BUSY = auto()
    TRANSIENT = auto()
    DAMAGE = auto()
    PERMANENT = auto()


class Backend(ABC):
    """One kind of database."""

    # Whether the open connection may be kept once its work is done.
    keeps_connection = True

    def __init__(self, dialect: str, **options: Any) -> None:
        # Transactions are begun by hand, since neither driver begins the kind that is needed.
        self.engine: Engine = create_engine(
            f"{dialect}://",
            creator=self._connect,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            **options,
        )

    @abstractmethod
    def _connect(self) -> Any:
        """Return a new connection of the driver's."""

    def is_stale(self) -> bool:
        """Say whether the open connection no longer leads to what the location names."""
        return False

    def check(self, connection: Connection) -> bool:
        """Say whether the database's own structures are sound. A server checks that itself."""
        return True

    @abstractmethod
    def begin(self, connection: Connection, key: str) -> None:
        """Begin a transaction that excludes all others with this key."""

    def lock(self, connection: Connection, key: str) -> None:
        """Make the open transaction also exclude those with another key, unless it excludes all already."""
        return None

    @abstractmethod
    def fault(self, error: DBAPIError) -> Fault: ...
