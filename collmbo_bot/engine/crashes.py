"""Finds the turn that crashes its process, by running the turns that crashes have met one at a time."""

import time
from collections.abc import Iterable

from collmbo_bot.engine.workers import Work

# After two crashes a turn is a suspect. It gets a third attempt and a fourth, and is then given up.
SHARED_ATTEMPTS = 2
MAX_ATTEMPTS = 4
# A third attempt that has lasted so long lets the next one begin. A last attempt never does.
_PROBATION_SECONDS = 5.0


def is_suspect(attempt: int) -> bool:
    """Say whether a turn must make this attempt apart from other suspects."""
    return SHARED_ATTEMPTS < attempt <= MAX_ATTEMPTS


def has_room_for_suspect(running: Iterable[Work]) -> bool:
    """Say whether a crash now would cost no running suspect its last attempt, nor likely be one's doing."""
    recent = time.monotonic() - _PROBATION_SECONDS
    return not any(
        each.lease.turn.attempt == MAX_ATTEMPTS or each.began > recent
        for each in running
        if is_suspect(each.lease.turn.attempt)
    )
