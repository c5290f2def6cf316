"""A study's definition and history, kept in step with its journal where it has one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ridgewalk.errors import Overtaken
from ridgewalk.goal import Goal
from ridgewalk.space.layout import Layout
from ridgewalk.storage.definition import Definition
from ridgewalk.storage.history import History
from ridgewalk.trial import Trial

if TYPE_CHECKING:
    from ridgewalk.storage.journal import Journal

T = TypeVar("T")
# A change of the open transaction: the trial's number, its new fields, and the trial as it stood before.
# A change to the queue has no number.
_Entry = tuple[int | None, dict[str, Any], Trial | None]

_TRIES_WHEN_OVERTAKEN = 5


class Ledger:
    """Serializes the changes that threads and processes make to one history, in atomic transactions."""

    def __init__(self, definition: Definition, journal: Journal | None = None) -> None:
        self.definition, self.journal = definition, journal
        path = journal and journal.database.location.path
        self._root = Path(f"{path}.trials" if path else "ridgewalk-trials")
        with suppress(OSError):  # Resolved now, since an objective may change the working directory.
            self._root = self._root.absolute()
        self.history = History(*self._context(definition))
        self.lock = threading.RLock()
        self._revision = 0
        self._pending: list[_Entry] | None = None

    def _context(self, definition: Definition) -> tuple[Goal, Layout, Path]:
        return definition.goal, definition.space.layout, Path(definition.folder or self._root)

    def _rebuild(self, trials: list[Trial]) -> None:
        history = History(*self._context(self.definition), trials)
        history.queue, self.history = self.history.queue, history

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lock"} | {"_pending": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())

    @property
    def in_transaction(self) -> bool:
        """Whether this thread has a transaction open."""
        with self.lock:
            return self._pending is not None

    @contextmanager
    def reading(self) -> Iterator[History]:
        """Lock the history for reading, after catching up with what other processes have stored."""
        with self.lock:
            if self.journal is not None and self._pending is None:
                self._catch_up(self.journal)
            yield self.history

    def _catch_up(self, journal: Journal, *, lock: bool = False) -> None:
        definition, changes = journal.read(self._revision, lock=lock)
        self.redefine(definition)
        for number, change in changes:
            if number is None:
                self.history.queue.append(change["queued"])
            else:
                self.history.apply(number, change)
            self._revision += 1

    def redefine(self, definition: Definition) -> None:
        """Replace the definition. Inside a transaction, the new one is stored."""
        if definition is self.definition:
            return
        (goal, layout, root), old = self._context(definition), self.history
        self.definition = definition
        if (goal, layout.paths, root) != (old.goal, old.layout.paths, old.root):
            self._rebuild(old.trials)

    def transaction(self) -> AbstractContextManager[None]:
        """Shut out other writers. The changes recorded meanwhile are durable on leaving, or else undone."""
        return contextmanager(self._turn)()

    def _turn(self) -> Generator[None, None, None]:
        with self.lock:
            if self._pending is not None:
                with self._undoing_on_error():
                    yield
                return
            with self.journal.turn() if self.journal else nullcontext():
                if self.journal is not None:
                    self._catch_up(self.journal, lock=True)
                pending: list[_Entry] = []
                try:
                    self._pending = pending
                    with self._undoing_on_error():
                        yield
                        if self.journal is not None:
                            changes = [entry[:2] for entry in pending]
                            self.journal.commit(self._revision, changes, self.definition)
                        self._revision += len(pending)
                finally:
                    self._pending = None

    @contextmanager
    def _undoing_on_error(self) -> Iterator[None]:
        pending = [] if self._pending is None else self._pending
        kept, revision, definition = len(pending), self._revision, self.definition
        queued = len(self.history.queue)
        try:
            yield
        except BaseException:
            self.redefine(definition)
            if len(pending) > kept:
                trials = list(self.history.trials)
                for number, _, old in reversed(pending[kept:]):
                    if number is not None:
                        trials[number : number + 1] = [] if old is None else [old]
                del self.history.queue[queued:]
                self._rebuild(trials)
                # If Ctrl-C came just after the commit, the next read brings the changes back.
                self._revision = revision
                del pending[kept:]
            raise

    def atomically(self, step: Callable[[], T]) -> T:
        """Run `step` in a transaction, and again on the newer history if its write is overtaken."""
        for _ in range(_TRIES_WHEN_OVERTAKEN - 1):
            with suppress(Overtaken):
                return self._once(step)
        return self._once(step)

    def _once(self, step: Callable[[], T]) -> T:
        # The generator is driven by hand, as Ctrl-C inside contextmanager would leave the transaction open.
        with closing(self._turn()) as turn:
            next(turn)
            result = step()
            next(turn, None)
            return result

    def record(self, number: int, **change: Any) -> Trial:
        """Begin or change a trial, inside a transaction."""
        trials = self.history.trials
        self._append((number, change, trials[number] if number < len(trials) else None))
        return self.history.apply(number, change)

    def enqueue(self, params: dict[str, Any]) -> None:
        """Put a setting at the end of the queue, inside a transaction."""
        self._append((None, {"queued": params}, None))
        self.history.queue.append(params)

    def _append(self, entry: _Entry) -> None:
        if self._pending is None:
            raise RuntimeError("A change needs a transaction.")
        self._pending.append(entry)

    @contextmanager
    def impatiently(self) -> Iterator[None]:
        """Give up on a fault of the store within seconds, for a run that is already ending."""
        with self.lock, self.journal.database.impatiently() if self.journal else nullcontext():
            yield

    def close(self) -> None:
        """Close the connection to the database until it is next needed."""
        with self.lock:
            if self.journal is not None and self._pending is None:
                self.journal.database.close()
