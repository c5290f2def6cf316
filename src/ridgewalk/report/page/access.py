"""Who may read the dashboard: whoever has its token, or else only the user who started it."""

from __future__ import annotations

import ipaddress
import os
import secrets
import socket
from array import array
from contextlib import suppress
from typing import Any

from ridgewalk.errors import RidgewalkError

SHORTEST_TOKEN = 16
# Linux lists each TCP socket here, with the user who owns it. See proc_net(5).
_SOCKET_TABLES = ("/proc/net/tcp", "/proc/net/tcp6")


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_token(host: str, token: str | None) -> None:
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


def _as_listed(address: Any) -> str:
    words = array("I", ipaddress.ip_address(address[0]).packed)
    return "".join(f"{word:08X}" for word in words) + f":{address[1]:04X}"


def _is_own(near: Any, far: Any) -> bool:
    """Say whether the system lists a socket with these two ends as this user's, or as root's."""
    ends = _as_listed(near), _as_listed(far)
    for path in _SOCKET_TABLES:
        with suppress(OSError), open(path) as table:
            for _, local, remote, *_, user, _, inode in (line.split()[:10] for line in table):
                # An IPv6 socket lists an IPv4 address after a prefix. A closed one has no inode or owner.
                if local.endswith(ends[0]) and remote.endswith(ends[1]) and inode != "0":
                    return int(user) in (0, os.geteuid())
    return False


class Listener(socket.socket):
    """A listening socket that knows which requests to refuse.

    Every user of a machine can connect to its loopback address. Without a `token`, the owner of each
    connection is therefore looked up, and where the system does not tell that, a random token is made.
    """

    def __init__(self, host: str, port: int, token: str | None) -> None:
        try:
            plain = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            raise RidgewalkError(
                f"Cannot listen at {host}, port {port}: {error.strerror}. Give another --port, or 0 for any."
            ) from None
        super().__init__(plain.family, plain.type, fileno=plain.detach())
        knows_owners = _is_own(self.getsockname(), ("0.0.0.0", 0))
        self.token = token or (None if knows_owners else secrets.token_urlsafe())
        self._host = host
        self._own: dict[tuple[str, int], bool] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        connection, peer = super().accept()
        # A page asks once a second over one connection, so the slow look-up is not left to each request.
        self._own[peer[:2]] = self.token is None and _is_own(peer, connection.getsockname())
        return connection, peer

    def refusal(self, peer: tuple[str, int], host_header: str, token: str) -> str | None:
        """Return why a request is refused, or None if it may be answered."""
        name = host_header[1:].partition("]")[0] if host_header[:1] == "[" else host_header.partition(":")[0]
        # In DNS rebinding, a web site points its own name at this machine.
        if _is_loopback(self._host) and not _is_loopback(name):
            return "The dashboard answers only as localhost. Open the address that it printed."
        if self.token is None and not self._own.get(peer):
            return "The dashboard answers only the user who started it. To share it, start it with a token."
        if self.token is not None and not secrets.compare_digest(token.encode(), self.token.encode()):
            return "The dashboard needs its token. Open the address that it printed."
        return None
