"""A table that the user types in."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from inspector.gui.widgets.basic import as_tooltip
from inspector.gui.widgets.table import set_up


class EditableTable(QTableWidget):
    def __init__(self, name: str, headers: Sequence[str], stretch: int) -> None:
        super().__init__(0, len(headers))
        set_up(self, name)
        self.setHorizontalHeaderLabels(headers)
        self.horizontalHeader().setSectionResizeMode(stretch, QHeaderView.ResizeMode.Stretch)

    def put(self, row: int, column: int, text: str, editable: bool = False, tip: str = "") -> None:
        """Set a cell, without it counting as the user's change."""
        item = QTableWidgetItem(text)
        item.setToolTip(as_tooltip(tip or text) if tip or text else "")
        if not editable:
            item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
        blocked = self.blockSignals(True)
        self.setItem(row, column, item)
        self.blockSignals(blocked)

    def text(self, row: int, column: int) -> str:
        item = self.item(row, column)
        return item.text().strip() if item else ""

    @property
    def selected_rows(self) -> list[int]:
        """Last first, so that they can be removed in turn."""
        return sorted((index.row() for index in self.selectionModel().selectedRows()), reverse=True)

    def type_in(self, row: int, column: int) -> None:
        self.setFocus()
        self.setCurrentCell(row, column)
        self.edit(self.currentIndex())
