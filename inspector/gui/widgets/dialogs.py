"""Asking for files."""

import re
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QFileDialog, QWidget

from inspector.storage.tables import SUFFIXES

TABLES = f"Tables ({' '.join('*' + suffix for suffix in SUFFIXES)});;All files (*)"


def ask_where_to_save(parent: QWidget, title: str, suggestion: str, types: str) -> Path | None:
    """A name without an ending gets the chosen type's, unless that would replace a file that was not asked about."""
    name, chosen = QFileDialog.getSaveFileName(parent, title, suggestion, types)
    if not name:
        return None
    path, ending = Path(name), re.findall(r"\*(\.\w+)", chosen + types)[0]
    while not path.suffix and path.with_suffix(ending).exists():
        path = path.with_name(f"{path.name} new")
    return path if path.suffix else path.with_suffix(ending)


class SourceBox(QComboBox):
    """The starter pack, whose data is None, or the path of a table."""

    def __init__(self, name: str) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContentsOnFirstShow)
        self.addItems(["The starter pack (model-written)", "A file…"])
        self.setAccessibleName(name)
        self.activated.connect(self._ask)

    def choose(self, path: str | None) -> None:
        if path and self.findData(path) < 0:
            self.insertItem(1, Path(path).name, path)
        self.setCurrentIndex(self.findData(path) if path else 0)

    def _ask(self, index: int) -> None:
        if index == self.count() - 1:
            self.choose(QFileDialog.getOpenFileName(self, self.accessibleName(), "", TABLES)[0])
