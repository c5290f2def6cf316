"""Whether a suspended generator has another score to yield, without running it.

A trial that has taken its last step is complete, whatever the stopping rule says. Resuming the generator
would show whether it has, but would cost a whole step if it has not.
"""

from __future__ import annotations

import dis
import gc
from collections.abc import Iterator
from operator import length_hint
from types import GeneratorType


def has_more(scores: object) -> bool | None:
    """Say whether an iterator will yield again, or give None where only running it would tell."""
    if not isinstance(scores, GeneratorType):
        left = length_hint(scores, -1)
        return None if left < 0 else left > 0
    if scores.gi_frame is None:
        return False
    if scores.gi_yieldfrom is not None:
        return has_more(scores.gi_yieldfrom)
    ahead = (op for op in dis.get_instructions(scores.gi_code) if op.offset > scores.gi_frame.f_lasti)
    for op in ahead:
        if op.opname.startswith(("YIELD", "RETURN")):
            return op.opname.startswith("YIELD")
        if op.opcode in dis.hasjrel:
            return _loops_have_more(scores) if op.opname == "JUMP_BACKWARD" else None
    return None


def _loops_have_more(scores: GeneratorType[object, object, object]) -> bool | None:
    """Ask the `for` loops around a yield. Their iterators are those that the frame holds without a name."""
    named = set(map(id, scores.gi_frame.f_locals.values())) if scores.gi_frame else set()
    loops = [
        held for held in gc.get_referents(scores) if isinstance(held, Iterator) and id(held) not in named
    ]
    answers = set(map(has_more, loops))
    return True if True in answers else False if answers == {False} else None
