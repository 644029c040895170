"""Refusing a second thread, whose audio would be mixed into the first one's stream."""

import threading

from kwsdecode.errors import InputError

SHARED = "this Spotter was used by two threads, or for two recordings, at once; give each its own spotter.clone()"


class ExclusiveUse:
    """A `with` block that raises an error, where a lock would wait, if someone else is inside it."""

    __slots__ = ("_lock", "was_shared")

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.was_shared = False  # if so, the stream may hold earlier chunks from the thread that was refused

    def __enter__(self) -> None:
        if not self._lock.acquire(False):
            self.was_shared = True
            raise InputError(SHARED)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._lock.release()
