"""Trials in and out of a store. SQLAlchemy loads with `opening`, which a study in memory never imports."""
