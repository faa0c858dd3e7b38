"""Saving and copying what is on show: a figure, its numbers, or the Python that makes it."""

import re
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QWidget

from inspector.errors import InspectorError
from inspector.gui.widgets.dialogs import ask_where_to_save
from inspector.gui.widgets.figure import TYPES, Figure
from inspector.gui.widgets.table import Table
from inspector.storage.files import write_csv

if TYPE_CHECKING:
    from inspector.gui.window import MainWindow


class Outputs:
    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self.pointed: QWidget | None = None  # under a context menu
        commands = (
            ("Save &Figure…", "Ctrl+E", self._save_figure),
            ("Save Its &Numbers…", "", self._save_numbers),
            ("Copy Fi&gure", "Ctrl+Shift+C", self._copy_figure),
            ("Copy as &Python", "Ctrl+Shift+P", self._copy_code),
        )
        self.actions = [QAction(text, window, shortcut=QKeySequence(keys)) for text, keys, _ in commands]
        for action, (*_, command) in zip(self.actions, commands, strict=True):
            action.triggered.connect(lambda *_, command=command: window.attempt(command))
        self.save_figure, self.save_numbers, self.copy_figure, self.copy_code = self.actions

    def _on_show(self, tables: bool = False) -> Figure | Table:
        """The one that is pointed at or has the focus, or else the figure that takes the most room."""

        def rank(each: QWidget) -> tuple[bool, bool, int]:
            chosen, seen = self.pointed or self._window.focusWidget(), each.visibleRegion().boundingRect()
            return (
                chosen is not None and (each is chosen or each.isAncestorOf(chosen)),
                isinstance(each, Figure),
                seen.width() * seen.height(),
            )

        visible = [each for each in self._window.tabs.findChildren(QWidget) if each.isVisible()]
        for each in sorted(visible, key=rank, reverse=True):
            if (isinstance(each, Figure) and each.shown) or (tables and isinstance(each, Table) and each.rows):
                return each
        raise InspectorError(f"No {'figure or table' if tables else 'figure'} is on show.")

    @staticmethod
    def _name(source: object) -> str:
        assert isinstance(source, QWidget)
        return re.split("[,;]", source.accessibleName().lower())[0]

    def _save_figure(self) -> None:
        figure = self._on_show()
        assert isinstance(figure, Figure)
        if path := ask_where_to_save(self._window, "Save the figure", self._name(figure), TYPES):
            self._window.attempt(partial(figure.save, path), f"Wrote {path}.")

    def _save_numbers(self) -> None:
        source = self._on_show(tables=True)
        if path := ask_where_to_save(self._window, "Save the numbers", self._name(source), "CSV (*.csv)"):
            self._window.attempt(partial(write_csv, path, source.numbers()), f"Wrote {path}.")

    def _copy_figure(self) -> None:
        figure = self._on_show()
        assert isinstance(figure, Figure)
        QApplication.clipboard().setImage(figure.as_image())
        self._window.say("The figure is on the clipboard.")

    def _copy_code(self) -> None:
        entry = getattr(self._window.tabs.currentWidget(), "entry", None)
        if entry is None:
            raise InspectorError("Show a finished trace or an edit first.")
        QApplication.clipboard().setText(self._window.session.workspace.as_python(entry, self._window.session.device))
        self._window.say("The Python is on the clipboard.")
