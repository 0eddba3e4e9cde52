"""Remember, in this process, what cannot change once a study has opened.

It is kept under the protocol version of the worker who asked. A version is never altered, and
exists only once the study's checks and tasks are fixed, so nothing here can go stale.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import TypeVar

from annotation.models import Participation, Protocol

Value = TypeVar("Value")

MOST_PROTOCOLS = 32


def identity_of(participation: Participation) -> Hashable:
    """Tell their protocol from any other. SQLite gives out an id again after a rollback."""
    protocol = participation.protocol
    assert protocol, "Only imported workers have none."
    return protocol.pk, protocol.study_id, protocol.digest, protocol.created_at


def once_per_protocol(read: Callable[[Protocol], Value]) -> Callable[[Participation], Value]:
    """The value is shared between threads, so callers must not change it."""

    @lru_cache(maxsize=MOST_PROTOCOLS)
    def remembered(protocol: Protocol, _identity: Hashable) -> Value:
        return read(protocol)

    @wraps(read)
    def for_worker(participation: Participation) -> Value:
        return remembered(participation.protocol, identity_of(participation))

    return for_worker
