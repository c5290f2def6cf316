"""The dashboard's read-only web server. Every route is a function here, and none serves a file path."""

from __future__ import annotations

import ipaddress
import logging
import math
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from flask import Flask, Response, request
from sqlalchemy import select
from waitress.server import create_server

from ridgewalk.errors import RidgewalkError, StorageError
from ridgewalk.report.page import answers
from ridgewalk.report.page.document import as_json, chart_library, live_page
from ridgewalk.report.page.model_process import ModelProcess
from ridgewalk.report.page.watch import StudyWatcher
from ridgewalk.report.text import shown
from ridgewalk.storage.database import Database
from ridgewalk.storage.location import Location
from ridgewalk.storage.schema import studies
from ridgewalk.study import Study

SHORTEST_TOKEN = 16
_MOST_WATCHED = 8
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Studies:
    """The studies of one storage. The most recently viewed ones are kept open."""

    def __init__(self, storage: str, first: str | None = None) -> None:
        self._storage, self._models = storage, ModelProcess(storage)
        self._database = Database(Location.of(storage))
        self._watches: dict[str, StudyWatcher] = {}
        # Writers wait for reads, so only one thread reads at a time and no other can prolong its read.
        self._lock = threading.RLock()
        try:
            self._first = first or self.names()[0]
        except (StorageError, IndexError):
            self._first = Study.open(storage).name  # This raises the clearest error about the storage.
        with self.watching(None):
            pass

    def names(self) -> list[str]:
        """Return the names of the studies, oldest first."""
        statement = select(studies.c.name).order_by(studies.c.id)
        return self._database.run(lambda connection: list(connection.scalars(statement)))

    @contextmanager
    def watching(self, name: str | None) -> Iterator[StudyWatcher]:
        """Lock and yield a study's watcher. After a storage error, the study is reopened on the next call."""
        with self._lock:
            name = name or self._first
            watch = self._watches.pop(name, None) or StudyWatcher(self._storage, name, self._models)
            self._watches[name] = watch
            if len(self._watches) > _MOST_WATCHED:
                del self._watches[next(iter(self._watches))]
            try:
                yield watch
            except StorageError:
                del self._watches[name]
                raise

    def news(self, name: str | None, since: str) -> bytes:
        """Return what has changed in a study, and the names of all the studies."""
        with self.watching(name) as watch:
            return as_json(watch.news(since) | {"study": name or self._first, "studies": self.names()})

    def close(self) -> None:
        """End the model's process."""
        self._models.close()


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_access(host: str, token: str | None) -> None:
    """Refuse to let other machines in without a token that cannot be guessed."""
    if token is None and not _is_loopback(host):
        raise ValueError(
            f"Other machines could read the study at {host!r}, so that needs a token. "
            "Set RIDGEWALK_TOKEN or give --token, or leave out --host and use an SSH tunnel."
        )
    if token is not None and len(token) < SHORTEST_TOKEN:
        raise ValueError(
            f"A token needs at least {SHORTEST_TOKEN} characters. "
            'This makes one: python -c "import secrets; print(secrets.token_urlsafe())"'
        )


def _refusal(host: str, token: str | None) -> tuple[str, int] | None:
    # The Host header is checked against DNS rebinding, in which a web site points its own name at this
    # machine.
    name = request.headers.get("Host", "")
    name = name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]
    if _is_loopback(host) and not _is_loopback(name):
        return "The dashboard answers only as localhost. Open the address that it printed.", 403
    if token is not None and not secrets.compare_digest(
        request.args.get("token", "").encode(), token.encode()
    ):
        return "The dashboard needs its token. Open the address that it printed.", 403
    return None


def application(found: Studies, host: str, token: str | None) -> Flask:
    """Return the dashboard for a server that listens at `host`."""
    check_access(host, token)
    app = Flask(__name__, static_folder=None, template_folder=None)
    app.before_request(lambda: _refusal(host, token))
    library, query = cache(chart_library), {"version": version("plotly"), "token": token or ""}

    @app.after_request
    def protect(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.get("/")
    def page() -> str:
        return live_page(f"plotly.js?{urlencode(query)}")

    @app.get("/plotly.js")
    def plotly() -> Response:
        kept = {"Cache-Control": "private, max-age=31536000, immutable"}
        return Response(library(), mimetype="text/javascript", headers=kept)

    for kind in (RidgewalkError, ValueError):
        app.register_error_handler(kind, _error_response)
    _add_data_routes(app, found)
    return app


def _json(contents: Any, status: int = 200) -> Response:
    body = contents if isinstance(contents, bytes) else as_json(contents)
    return Response(body, status, mimetype="application/json")


def _error_response(error: Exception) -> Response:
    return _json({"error": shown(error)}, 503 if isinstance(error, StorageError) else 400)


def _add_data_routes(app: Flask, found: Studies) -> None:
    def watch() -> StudyWatcher:
        with found.watching(request.args.get("study")) as one:
            return one  # The model runs outside the lock, so other pages keep updating meanwhile.

    @app.get("/news")
    def news() -> Response:
        return _json(found.news(request.args.get("study"), request.args.get("since", "")))

    @app.get("/trial")
    def trial() -> Response:
        with found.watching(request.args.get("study")) as one:
            return _json(one.details(int(request.args["number"])))

    @app.get("/contour")
    def contour() -> Response:
        return _json(watch().contour(*(request.args[key] for key in ("outcome", "x", "y"))))

    @app.get("/prediction")
    def prediction() -> Response:
        places = {key: float(text) for key, text in request.args.items() if key not in ("study", "token")}
        if not all(map(math.isfinite, places.values())):
            raise ValueError("Each parameter needs a finite number.")
        return _json(watch().ask(answers.prediction, places))


def serve(
    storage: str, name: str | None, host: str, port: int, token: str | None, announce: Callable[[str], object]
) -> None:
    """Serve a storage's studies until Ctrl-C. `announce` gets the address once it can be opened."""
    check_access(host, token)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A request may well wait for a fit.
    with closing(Studies(storage, name)) as found, _listening(host, port) as listener:
        app = application(found, host, token)
        server = create_server(app, sockets=[listener], threads=8, max_request_body_size=1024)
        address, port = listener.getsockname()[:2]
        address = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else address
        query = f"?{urlencode({'token': token})}" if token else ""
        announce(f"http://{f'[{address}]' if ':' in address else address}:{port}/{query}")
        server.run()


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RidgewalkError(
            f"Cannot listen at {host}, port {port}: {error.strerror}. Give another --port, or 0 for any."
        ) from None
