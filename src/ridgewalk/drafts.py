"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafted(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a name to write to, which becomes `path` once it is whole. A failure leaves nothing behind."""
    target = path.resolve()
    draft = target.with_name(f".ridgewalk-{os.urandom(6).hex()}{path.suffix}")
    try:
        yield draft
        target.touch(exist_ok=replace)  # Another program may have taken the name meanwhile.
        shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
