"""Arrays that are slow to compute, kept on disk. A missing, damaged or unwritable cache only costs time."""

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
from inspector.storage.hashing import sha256
from inspector.storage.paths import cache_folder
from inspector.storage.tensors import write_tensors

VERSION = 1  # raise it when what is stored, or how it is computed, changes

log = logging.getLogger(__name__)


def _path(fingerprint: str, key: str) -> Path:
    return cache_folder() / f"v{VERSION}" / fingerprint / f"{sha256(key)[:24]}.safetensors"


def has(fingerprint: str, key: str) -> bool:
    return os.path.isfile(_path(fingerprint, key))  # noqa: PTH113 - unlike Path's, it never raises


def load_all(fingerprint: str, key: str) -> dict[str, NDArray[Any]]:
    try:
        return safetensors.numpy.load_file(_path(fingerprint, key))
    except (OSError, SafetensorError):
        return {}


def load(fingerprint: str, key: str) -> NDArray[Any] | None:
    return load_all(fingerprint, key).get("array")


def discard(fingerprint: str, keys: Iterable[str]) -> None:
    for key in keys:
        with suppress(OSError):
            _path(fingerprint, key).unlink()


def store(fingerprint: str, key: str, array: NDArray[Any]) -> None:
    store_all(fingerprint, key, {"array": array})


def store_all(fingerprint: str, key: str, arrays: dict[str, NDArray[Any]]) -> None:
    try:
        write_tensors(_path(fingerprint, key), arrays, {})  # a key may quote a prompt, so it is not written
    except InspectorError as error:
        log.warning("%s It will be computed again next time.", error)
