"""Trials in and out of a store. Only `journal` and `database` load SQLAlchemy."""
