"""One BLAS thread for the model: its matrices are too small to share, and rounding must not vary."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  The controller sees only the libraries that are loaded when it is made.
from threadpoolctl import ThreadpoolController

# The limit is the whole process's, so overlapping threads would restore it in the wrong order.
_lock = threading.RLock()
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, and other threads' models back."""
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
