"""The errors that a program may want to catch. Bad arguments raise ValueError or TypeError."""


class RidgewalkError(Exception):
    """The base of Ridgewalk's own errors."""


class SpaceExhausted(RidgewalkError):
    """Every allowed setting of a finite space has been tried, or is running."""


class NoResult(RidgewalkError):
    """The study has no complete trial that could answer the question."""


class AllFailed(RidgewalkError):
    """The first trials of a run all failed, which points to a fault of the objective."""


class StorageError(RidgewalkError):
    """A stored study cannot be opened, read or written. The message shows any result that was not stored."""


class Overtaken(StorageError):
    """A write was cut off, and another process wrote before it could be repeated. Nothing was stored."""
