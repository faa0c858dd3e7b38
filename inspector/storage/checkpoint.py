"""The state of a job over many facts, kept in the cache so that the same job goes on after it was stopped or killed."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.models.info import ModelInfo
from inspector.storage import cache

SAVE_SECONDS = 30

Arrays = dict[str, NDArray[Any]]


class Checkpoint:
    def __init__(self, model: ModelInfo, *inputs: object) -> None:
        """The `repr` of `inputs` must cover all that the job's result depends on, beside the model."""
        self._model = model.fingerprint
        self._key = "checkpoint " + hashlib.sha256(repr([model.precision, inputs]).encode()).hexdigest()
        self.arrays = cache.load_all(self._model, self._key)
        self.resumed = self._saved = self._done = int(self.arrays.pop("done", np.zeros(1))[0])  # facts
        self._saved_at = time.monotonic()

    @contextmanager
    def keeping(self, state: Callable[[], Arrays]) -> Iterator[Callable[[], None]]:
        """Gives a function to call after each fact. `state` must give the arrays as they were at the last such call."""

        def save() -> None:
            if self._done > self._saved:
                cache.store_all(self._model, self._key, state() | {"done": np.array([self._done])})
            self._saved, self._saved_at = self._done, time.monotonic()

        def advance() -> None:
            self._done += 1
            if time.monotonic() - self._saved_at > SAVE_SECONDS:
                save()

        try:
            yield advance
        finally:  # also at the end, since the checks that follow may be stopped, or refuse the result
            save()

    def discard(self) -> None:
        cache.discard(self._model, [self._key])
