"""Asking for files and decisions."""

import re
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QComboBox, QFileDialog, QMessageBox, QWidget

from inspector.gui.core.binding import Form
from inspector.storage.tables import SUFFIXES

TABLES = f"Tables ({' '.join('*' + suffix for suffix in SUFFIXES)});;All files (*)"


def agrees(parent: QWidget, title: str, question: str) -> bool:
    return QMessageBox.question(parent, title, question) == QMessageBox.StandardButton.Yes


def show_on_desktop(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))


def ask_where_to_save(parent: QWidget, title: str, suggestion: str, types: str, insist: bool = False) -> Path | None:
    """A path that is new, or that the user agreed to replace.

    A name without an ending gets the chosen type's. With `insist`, so does a name with another ending.
    """
    name, chosen = QFileDialog.getSaveFileName(parent, title, suggestion, types)
    if not name:
        return None
    path = Path(name)
    ending = re.findall(r"\*(\.\w+)", chosen + types)[0]
    if path.suffix == ending or (path.suffix and not insist):
        return path
    path = path.with_name(path.name + ending)
    # The dialog has asked only about the name as it was typed.
    if path.exists() and not agrees(parent, title, f"{path.name} already exists. Replace it?"):
        return None
    return path


class SourceBox(QComboBox):
    """The starter pack, whose data is None, or the path of a table."""

    def __init__(self, name: str) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContentsOnFirstShow)
        self.addItems(["The starter pack (model-written)", "A file…"])
        self.setAccessibleName(name)
        self.activated.connect(self._ask)

    def bind(self, form: Form, path: str) -> None:
        form.link(path, self.currentData, self.choose, self.currentIndexChanged)

    def choose(self, path: str | None) -> None:
        if path and self.findData(path) < 0:
            self.insertItem(1, Path(path).name, path)
        self.setCurrentIndex(self.findData(path) if path else 0)

    def _ask(self, index: int) -> None:
        if index == self.count() - 1:
            self.choose(QFileDialog.getOpenFileName(self, self.accessibleName(), "", TABLES)[0])
