"""Remember, in this process, what cannot change once a study has opened.

It is kept under the protocol version of the worker who asked. A version is never altered, and
exists only once the study's checks and tasks are fixed, so nothing here can go stale.
"""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

from annotation.models import Participation, Protocol

Value = TypeVar("Value")

MOST_PROTOCOLS = 32


def once_per_protocol(read: Callable[[Protocol], Value]) -> Callable[[Participation], Value]:
    """The value is shared between threads, so callers must not change it."""

    # Protocols are equal if their ids are, and SQLite gives out an id again after a rollback.
    @lru_cache(maxsize=MOST_PROTOCOLS)
    def remembered(protocol: Protocol, _created_at: object) -> Value:
        return read(protocol)

    @wraps(read)
    def for_worker(participation: Participation) -> Value:
        protocol = participation.protocol
        assert protocol, "Only imported workers have none."
        return remembered(protocol, (protocol.created_at, protocol.study_id, protocol.digest))

    return for_worker
