"""Writing files whole or not at all."""

import csv
import io
import json
import math
import os
import shutil
import stat
import tempfile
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
REPLACE_HINT = "Choose another name, or replace it with --replace (in Python, replace=True)."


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


def _check_unprotected(path: Path) -> None:
    """Renaming a draft over a file would get around its protection."""
    if path.is_file() and not (os.access(path, os.W_OK) and path.stat().st_mode & stat.S_IWUSR):
        raise InspectorError(f"{path} is write-protected, so it is left alone. Choose another name.")


def check_writable(path: Path) -> None:
    """Try the nearest folder that exists, so that no work is done for a place that cannot take it."""
    try:
        with suppress(FileNotFoundError):
            path.stat()  # which tells of a name that is too long
        _check_unprotected(path)
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InspectorError(f"Cannot write {path}: {error.strerror}.") from error


def check_destination(path: Path, replace: bool) -> None:
    """Refuse a file that cannot be written, or that holds something and was not asked to be replaced."""
    check_writable(path)
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "not an ordinary file"
        raise InspectorError(f"{path} is {kind}. Give the name of a file.")
    if not replace and path.exists() and path.stat().st_size:
        raise InspectorError(f"{path} exists, so it is left alone. {REPLACE_HINT}")


@contextmanager
def draft_path(path: Path) -> Iterator[Path]:
    """Where to write a file, which becomes `path` only if the block ends well."""
    path = path.resolve()  # write through a link instead of replacing it
    folder = _draft_beside(path)  # which also takes what a library writes beside its file
    try:
        _check_unprotected(path)
        folder.mkdir(0o700, parents=True)
        yield folder / "draft"
        if path.exists():
            shutil.copymode(path, folder / "draft")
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
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    for row in rows:
        writer.writerow(_cell(row.get(column)) for column in columns)
    write_atomically(path, text.getvalue().encode("utf-8-sig", "replace"))  # the mark tells Excel its encoding


def check_new_folder(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InspectorError(f"{path} exists, so it is left alone. Choose a new name, or an empty folder.")
    check_writable(path)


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
        for file in sorted(draft.glob("*"), key=lambda entry: entry.name == "config.json"):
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
