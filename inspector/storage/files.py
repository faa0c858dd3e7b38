"""Writing files whole or not at all."""

import csv
import io
import json
import math
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from inspector.errors import InspectorError

DRAFT = ".lm-inspector-{}.tmp"
ABANDONED_SECONDS = 24 * 3600


def _discard(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):
        draft.unlink()


def _draft_beside(path: Path) -> Path:
    """A new name. Hidden drafts that a killed process left there are cleared away: one can be as large as a model."""
    with suppress(OSError):
        for old in path.parent.glob(DRAFT.format("*")):
            if time.time() - old.stat().st_mtime > ABANDONED_SECONDS:
                _discard(old)
    return path.with_name(DRAFT.format(uuid.uuid4().hex))


@contextmanager
def draft_path(path: Path) -> Iterator[Path]:
    """Where to write a file, which becomes `path` only if the block ends well."""
    path = path.resolve()  # write through a link instead of replacing it
    folder = _draft_beside(path)  # which also takes what a library writes beside its file
    try:
        folder.mkdir(parents=True)
        yield folder / "draft"
        (folder / "draft").replace(path)
    except OSError as error:
        raise InspectorError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        _discard(folder)


@contextmanager
def drafted(path: Path) -> Iterator[BinaryIO]:
    with draft_path(path) as draft, draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes) -> None:
    with drafted(path) as file:
        file.write(content)


@contextmanager
def exclusively(path: Path, busy: str) -> Iterator[None]:
    """Be the only one at work on `path`, or refuse with `busy`. A process that is killed lets go."""
    try:
        held = FileLock(path.with_suffix(".lock"), thread_local=False).acquire(blocking=False)
    except Timeout as error:
        raise InspectorError(busy) from error
    except OSError as error:
        raise InspectorError(f"Cannot write {path}: {error.strerror}.") from error
    with held:
        yield


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, tuple):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(text := io.StringIO())
    writer.writerows([map(_cell, cells) for cells in (columns, *(map(row.get, columns) for row in rows))])
    write_atomically(path, text.getvalue().encode("utf-8-sig", "replace"))  # the mark tells Excel its encoding


def check_new_folder(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InspectorError(f"{path} exists, so it is left alone. Choose a new name, or an empty folder.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A draft to fill, which becomes `path` only if the block ends well."""
    path = path.expanduser().resolve()
    draft = _draft_beside(path)
    try:
        check_new_folder(path)
        draft.mkdir(parents=True)
        yield draft
        if not path.exists():
            draft.rename(path)
        # An existing folder may be someone's working directory, so it stays. Without its config, it is not yet a model.
        for file in sorted(draft.glob("*"), key=lambda each: each.name == "config.json"):
            shutil.move(file, path)
    except OSError as error:
        raise InspectorError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        _discard(draft)


def require_size(path: Path, limit_mb: int) -> None:
    """Refuse a file that is missing, is a folder, or is past the limit."""
    if not path.is_file():
        raise InspectorError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if path.stat().st_size > limit_mb * 1e6:
        raise InspectorError(f"{path.name} is larger than the limit of {limit_mb:,} MB.")
