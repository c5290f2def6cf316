"""The dashboard's read-only web server. Every route is a function here, and none serves a file path."""

from __future__ import annotations

import ipaddress
import logging
import math
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from flask import Flask, Response, request
from sqlalchemy import select
from waitress.server import create_server

from ridgewalk.errors import RidgewalkError, StorageError
from ridgewalk.report.page import answers
from ridgewalk.report.page.access import Listener, check_token
from ridgewalk.report.page.document import as_json, chart_library, live_page
from ridgewalk.report.page.model_process import ModelProcess
from ridgewalk.report.page.watch import StudyWatcher
from ridgewalk.report.text import shown
from ridgewalk.storage.database import Database
from ridgewalk.storage.location import Location
from ridgewalk.storage.schema import studies
from ridgewalk.study import Study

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
        self._models = ModelProcess(storage)
        self._database = Database(Location.of(storage))
        self._watcher = lru_cache(_MOST_WATCHED)(lambda name: StudyWatcher(storage, name, self._models))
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
        """Lock and yield a study's watcher. After a storage error, each study is opened anew."""
        with self._lock:
            watcher = self._watcher(name or self._first)
            try:
                yield watcher
            except StorageError:
                self._watcher.cache_clear()
                raise

    def news(self, name: str | None, since: str) -> bytes:
        """Return what has changed in a study, and the names of all the studies."""
        with self.watching(name) as watch:
            return as_json(watch.news(since) | {"study": name or self._first, "studies": self.names()})

    def close(self) -> None:
        """End the model's process."""
        self._models.close()


def application(found: Studies, listener: Listener) -> Flask:
    """Return the dashboard, which answers the requests that the listener does not refuse."""
    app = Flask(__name__, static_folder=None, template_folder=None)
    library, query = cache(chart_library), {"version": version("plotly"), "token": listener.token or ""}

    @app.before_request
    def admit() -> tuple[str, int] | None:
        peer = request.remote_addr or "", int(request.environ.get("REMOTE_PORT", 0))
        refusal = listener.refusal(peer, request.headers.get("Host", ""), request.args.get("token", ""))
        return None if refusal is None else (refusal, 403)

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
    check_token(host, token)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A request may well wait for a fit.
    with closing(Studies(storage, name)) as found, Listener(host, port, token) as listener:
        app = application(found, listener)
        server = create_server(app, sockets=[listener], threads=8, max_request_body_size=1024)
        address, port = listener.getsockname()[:2]
        address = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else address
        query = f"?{urlencode({'token': listener.token})}" if listener.token else ""
        announce(f"http://{f'[{address}]' if ':' in address else address}:{port}/{query}")
        server.run()
