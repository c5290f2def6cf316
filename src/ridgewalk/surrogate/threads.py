"""Limiting BLAS to one thread, as the model's matrices are small and rounding must be repeatable."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  The controller sees only the libraries that are loaded when it is made.
from threadpoolctl import ThreadpoolController

# The limit applies to the whole process, so overlapping threads would restore it in the wrong order.
_lock = threading.RLock()
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread inside the block. Other threads that enter such a block wait."""
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
