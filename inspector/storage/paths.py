"""The folders that the program reads and writes."""

import os
from pathlib import Path

import platformdirs

from inspector.errors import InspectorError

APP = "lm-inspector"
APP_ID = "org.lminspector.LMInspector"
HOME_VARIABLE = "LM_INSPECTOR_HOME"
type PathLike = str | os.PathLike[str]


def user_path(given: PathLike) -> Path:
    """A path as a user gave it. No shell expands the ~ in `--save=~/x` or in a Python string."""
    if not isinstance(given, str | os.PathLike):
        raise InspectorError(f"A path must be text, not {given!r}.")
    return Path(os.path.expanduser(given))  # noqa: PTH111 - unlike Path's, it takes a name such as ~$draft.xlsx


def cache_folder() -> Path:
    """For what can be computed again."""
    home = os.environ.get(HOME_VARIABLE)
    return user_path(home) / "cache" if home else platformdirs.user_cache_path(APP, appauthor=False)


def data_folder() -> Path:
    """For the user's work."""
    home = os.environ.get(HOME_VARIABLE)
    return user_path(home) / "data" if home else platformdirs.user_data_path(APP, appauthor=False)


def log_path() -> Path:
    return data_folder() / "log" / f"{APP}.log"


def resource(name: str) -> Path:
    package = Path(__file__).parents[1]
    # A wheel carries resources/ inside the package; a checkout has it alongside.
    root = package if (package / "resources").is_dir() else package.parent
    return root / "resources" / name
