"""Folders in the cache that a model needs for as long as it runs from disk."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from inspector.errors import InspectorError
from inspector.storage.paths import cache_folder

PREFIX = "offload-"
LOCK = "in use"
SOURCE = "model"  # a file that names the model's own folder


def _is_in_use(folder: Path) -> bool:
    try:
        with FileLock(folder / LOCK, timeout=0):  # a process that was killed has let go of its own
            return False
    except Timeout:
        return True
    except OSError:
        return False


def folders_in_use() -> list[Path]:
    """The scratch folders of running programs, and the model folders that those read their weights from."""
    scratches = list(filter(_is_in_use, cache_folder().glob(f"{PREFIX}*")))
    notes = [folder / SOURCE for folder in scratches if (folder / SOURCE).is_file()]
    return [*scratches, *(Path(note.read_text("utf-8", "surrogateescape")) for note in notes)]


class Scratch:
    """A folder for weights that cannot be read from the model's own files. Not in /tmp, which is often memory."""

    def __init__(self, model_folder: Path) -> None:
        try:
            cache_folder().mkdir(parents=True, exist_ok=True)
            for lock in cache_folder().glob(f"{PREFIX}*/{LOCK}"):
                if not _is_in_use(lock.parent):
                    shutil.rmtree(lock.parent, ignore_errors=True)
            self._temporary = TemporaryDirectory(prefix=PREFIX, dir=cache_folder(), ignore_cleanup_errors=True)
            self.path = Path(self._temporary.name)
            self._lock = FileLock(self.path / LOCK, thread_local=False)
            self._lock.acquire()
            (self.path / SOURCE).write_text(str(model_folder.resolve()), "utf-8", "surrogateescape")
        except OSError as error:
            raise InspectorError(f"Cannot write {cache_folder()}: {error.strerror}.") from error
