"""The state of a job over many facts, kept in the cache so that the same job goes on after it was stopped or killed."""

import hashlib
import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from inspector.storage import cache

SAVE_SECONDS = 30

type Arrays = dict[str, NDArray[Any]]


class Checkpoint:
    """Within `with`, it is saved from time to time, and on leaving in any way. It stays until `discard`."""

    def __init__(self, fingerprint: str | None = None, *inputs: object) -> None:
        """`fingerprint` is the model's, and the `repr` of `inputs` covers all else that the result depends on.

        Without a fingerprint, nothing is kept.
        """
        self._fingerprint = fingerprint
        self._key = "checkpoint " + hashlib.sha256(repr(inputs).encode()).hexdigest()
        self.arrays = cache.load_all(fingerprint, self._key) if fingerprint else {}
        self.resumed = int(self.arrays.pop("done")[0]) if self.arrays else 0  # the facts that `arrays` stand for
        self._unsaved: tuple[int, Callable[[], Arrays]] | None = None
        self._saved_at = time.monotonic()

    def reached(self, done: int, state: Callable[[], Arrays]) -> None:
        """`state` is called only if it is to be saved, so what it reads must not change afterwards."""
        self._unsaved = done, state
        if time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save()

    def discard(self) -> None:
        if self._fingerprint:
            cache.discard(self._fingerprint, [self._key])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()

    def _save(self) -> None:
        if self._fingerprint and self._unsaved:
            done, state = self._unsaved
            cache.store_all(self._fingerprint, self._key, state() | {"done": np.array([done])})
        self._unsaved = None
        self._saved_at = time.monotonic()
