"""Saving and copying what is on show: a figure, its numbers, or the Python that makes it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.shell.banner import Banner
from inspector.gui.shell.tabs import MainTabs
from inspector.gui.widgets.basic import add_action
from inspector.gui.widgets.dialogs import ask_where_to_save
from inspector.gui.widgets.figure import TYPES, Figure
from inspector.gui.widgets.table import Table
from inspector.storage.files import write_csv


def _suggested_name(source: object) -> str:
    """For its file: the first clause of what a screen reader calls it."""
    assert isinstance(source, QWidget)
    return source.accessibleName().lower().replace(";", ",").partition(",")[0]


class ExportMenu(QMenu):
    def __init__(self, session: Session, tabs: MainTabs, banner: Banner) -> None:
        super().__init__(tabs)
        self._session = session
        self._tabs = tabs
        self._banner = banner
        self._pointed: QWidget | None = None  # under it, while it is a context menu
        self.save_figure = self._add("Save &Figure…", self._save_figure, "Ctrl+E")
        self.save_numbers = self._add("Save Its &Numbers…", self._save_numbers)
        self.copy_figure = self._add("Copy Fi&gure", self._copy_figure, "Ctrl+Shift+C")
        self.copy_code = self._add("Copy as &Python", self._copy_code, "Ctrl+Shift+P")

    def open_at(self, point: QPoint) -> None:
        self._pointed = QApplication.widgetAt(point)
        self.exec(point)
        self._pointed = None

    def _add(self, text: str, command: Callable[[], None], keys: str = "") -> QAction:
        return add_action(self, text, partial(self._banner.attempt, command), keys)

    def _on_show(self) -> list[QWidget]:
        """First the one that is pointed at or has the focus, and then figures by the room that they take."""
        chosen = self._pointed or self._tabs.window().focusWidget()

        def rank(widget: QWidget) -> tuple[bool, bool, int]:
            is_chosen = chosen is not None and (widget is chosen or widget.isAncestorOf(chosen))
            seen = widget.visibleRegion().boundingRect()
            return is_chosen, isinstance(widget, Figure), seen.width() * seen.height()

        visible = [widget for widget in self._tabs.findChildren(QWidget) if widget.isVisible()]
        return sorted(visible, key=rank, reverse=True)

    def _figure(self) -> Figure:
        for widget in self._on_show():
            if isinstance(widget, Figure) and widget.shown:
                return widget
        raise InspectorError("No figure is on show.")

    def _figure_or_table(self) -> Figure | Table:
        for widget in self._on_show():
            if (isinstance(widget, Figure) and widget.shown) or (isinstance(widget, Table) and widget.rows):
                return widget
        raise InspectorError("No figure or table is on show.")

    def _save_figure(self) -> None:
        figure = self._figure()
        if path := ask_where_to_save(self._tabs, "Save the figure", _suggested_name(figure), TYPES):
            figure.save(path)
            self._banner.confirm(f"Wrote {path}.")

    def _save_numbers(self) -> None:
        source = self._figure_or_table()
        if path := ask_where_to_save(self._tabs, "Save the numbers", _suggested_name(source), "CSV (*.csv)"):
            write_csv(path, source.numbers())
            self._banner.confirm(f"Wrote {path}.")

    def _copy_figure(self) -> None:
        QApplication.clipboard().setImage(self._figure().as_image())
        self._banner.confirm("The figure is on the clipboard.")

    def _copy_code(self) -> None:
        entry = self._tabs.entry
        if entry is None:
            raise InspectorError("Show a finished trace or an edit first.")
        QApplication.clipboard().setText(self._session.workspace.as_python(entry, self._session.device))
        self._banner.confirm("The Python is on the clipboard.")
