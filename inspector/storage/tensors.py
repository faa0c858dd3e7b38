"""Writing large arrays, without a copy of them in memory and without holding up other threads."""

import os
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from inspector.errors import InspectorError, first_line
from inspector.storage.files import draft_path


def write_tensors(path: Path, arrays: dict[str, NDArray[Any]], metadata: dict[str, str]) -> None:
    with draft_path(path) as draft:
        try:
            safetensors.numpy.save_file(arrays, draft, metadata)
        except SafetensorError as error:
            raise InspectorError(f"Cannot write {path}: {first_line(error)}") from error
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
