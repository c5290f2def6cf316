"""A PostgreSQL server of our own, on loopback and in a temporary folder, for benchmarks and tests."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

PASSWORD = "s3cret-Pw9"


def programs():
    """Return the folder of the server's programs, or None. Debian keeps them off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


class Server:
    """Runs inside a `with` block. Unless `synced`, it outlasts its own crash but not a power cut."""

    def __init__(self, synced=True):
        self.synced = synced

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ridgewalk-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
            shutil.chown(self.folder / "password", self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run(
            "initdb", "-U", "tuner", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-locale", "-N"
        )
        self.start()
        return self

    def __exit__(self, *error):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self.synced}"
        self._run("pg_ctl", "-o", options, "-l", "log", "start")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "-m", mode, "stop")

    def url(self, database):
        return f"postgresql://tuner:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_url(self):
        """Return the URL of a new, empty schema, which is far quicker to make than a database."""
        import psycopg

        name = f"s{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url('postgres')}?options=-csearch_path%3D{name}"
