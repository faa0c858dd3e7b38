"""Arrays that are slow to compute, kept on disk. A missing, damaged or unwritable cache only costs time."""

import hashlib
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from inspector.errors import InspectorError
from inspector.storage.paths import cache_folder
from inspector.storage.tensors import write_tensors

VERSION = 1  # raise it when what is stored, or how it is computed, changes

log = logging.getLogger(__name__)


def _path(identity: str, key: str) -> Path:
    return cache_folder() / f"v{VERSION}" / identity / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.safetensors"


def has(identity: str, key: str) -> bool:
    return os.path.isfile(_path(identity, key))  # noqa: PTH113 - unlike Path's, it never raises


def load(identity: str, key: str) -> NDArray[Any] | None:
    try:
        return safetensors.numpy.load_file(_path(identity, key)).get("array")
    except (OSError, SafetensorError):
        return None


def discard(identity: str, keys: Iterable[str]) -> None:
    for key in keys:
        with suppress(OSError):
            _path(identity, key).unlink()


def store(identity: str, key: str, array: NDArray[Any]) -> None:
    try:
        write_tensors(_path(identity, key), {"array": array}, {"key": key})
    except InspectorError as error:
        log.warning("%s It will be computed again next time.", error)
