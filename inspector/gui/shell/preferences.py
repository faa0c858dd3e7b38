"""What the window remembers between starts."""

from pathlib import Path

from PySide6.QtCore import QSettings

from inspector.gui.style import theme
from inspector.storage.paths import data_folder

VERSION = 1
MAX_RECENT = 10


def preferences() -> QSettings:
    return QSettings(str(data_folder() / "window.ini"), QSettings.Format.IniFormat)


def remember(**values: object) -> None:
    settings = preferences()
    for name, value in ({"version": VERSION} | values).items():
        settings.setValue(name, value)
    settings.sync()


def text(name: str) -> str:
    value = preferences().value(name)
    return value if isinstance(value, str) else ""


def choose_theme(choice: str) -> None:
    remember(theme=choice)
    theme.apply(choice)


def chosen_theme() -> str:
    choice = text("theme")
    return choice if choice in theme.CHOICES else "system"


def recent() -> list[Path]:
    return [Path(name) for name in text("recent").split("\n") if name]


def add_recent(path: Path) -> None:
    paths = dict.fromkeys([path.absolute(), *filter(Path.exists, recent())])
    remember(recent="\n".join(map(str, list(paths)[:MAX_RECENT])))
