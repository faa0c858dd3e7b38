"""One window at a time for each workspace. Two would write over each other's notes."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from inspector.errors import InspectorError
from inspector.storage.hashing import digest
from inspector.storage.paths import data_folder


class InUseError(InspectorError):
    """Another window has the workspace open."""


class WorkspaceLock:
    """Held from the start. A window that is killed lets go, and one that cannot write the lock works without it."""

    def __init__(self, workspace: Path) -> None:
        self._path = data_folder() / "locks" / digest(str(workspace.resolve()))[:16]
        self._lock = FileLock(self._path, blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout as error:
            raise InUseError(f"{workspace.name} is open in another window.") from error
        except OSError:
            pass

    def close(self) -> None:
        if self._lock.is_locked:
            with suppress(OSError):
                self._path.unlink()  # or each start would leave one behind, for its untitled workspace
            self._lock.release()
