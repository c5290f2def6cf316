"""The command line: arguments, reading tables, and printing."""

from ridgewalk.cli.entry import main

__all__ = ["main"]
