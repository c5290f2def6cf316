import importlib
import os
import sys
from pathlib import Path

import pytest
import sqlalchemy

# The fault runs and the test server are the benchmarks' own.
sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks" / "storage"))


@pytest.fixture(scope="session")
def faults():
    return importlib.import_module("faults")


@pytest.fixture(scope="session")
def server():
    postgres = importlib.import_module("postgres")
    if postgres.programs() is None:
        give_up = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        give_up("PostgreSQL's server programs are not installed (apt-get install postgresql)")
    with postgres.Server(synced=False) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def stored(request, tmp_path):
    """An empty storage of each kind of database."""
    if request.param == "sqlite":
        return str(tmp_path / "study.db")
    return request.getfixturevalue("server").new_url()


@pytest.fixture
def sql():
    """Run a statement on a storage behind Ridgewalk's back, and give its rows."""

    def run(storage, statement):
        url = (
            storage.replace("postgresql:", "postgresql+psycopg:")
            if "://" in storage
            else f"sqlite:///{storage}"
        )
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
            result = connection.execute(sqlalchemy.text(statement))
            return result.all() if result.returns_rows else None

    return run
