"""Users' text files."""

from pathlib import Path

from inspector.errors import InspectorError
from inspector.storage.files import require_size


def read_text(path: Path, limit_mb: int, characters: int = -1) -> str:
    """A UTF-8 file's text, or its first `characters`."""
    require_size(path, limit_mb)
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(characters)
    except UnicodeError as error:
        raise InspectorError(f"{path.name} is not UTF-8 text. Save it as UTF-8 and try again.") from error
    except OSError as error:
        raise InspectorError(f"Cannot read {path}: {error.strerror}.") from error
