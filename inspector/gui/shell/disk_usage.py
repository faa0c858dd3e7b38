"""What is kept on disk, with a way to clear caches."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from inspector.errors import InspectorError
from inspector.formatting import format_bytes
from inspector.gui.widgets.basic import STRETCH, Notice, button, column, fill, label, row
from inspector.gui.widgets.dialogs import agrees, show_on_desktop
from inspector.gui.widgets.table import Column, Table
from inspector.storage import disk_usage

COLUMNS = (
    Column("What", lambda use: use.name, stretch=True, details=lambda use: str(use.path)),
    Column("Size", lambda use: format_bytes(use.size), lambda use: use.size),
    Column("Kind", lambda use: "can be cleared" if use.after else "kept"),
)


class DiskUse(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Disk use")
        self.table = Table("Disk use", lambda use: use.path)
        self.total = label(role="muted")
        self.notice = Notice()
        self.clear = button("Clear…", self._clear)
        show = button("Show the folder", self._show)
        buttons = row(self.total, STRETCH, show, self.clear, button("Close", self.reject))
        fill(self, column(self.table, self.notice, buttons), margin=12)
        self.resize(640, 440)
        self.table.chosen.connect(self._enable)
        self._list()

    def _enable(self) -> None:
        use = self.table.current
        self.clear.setEnabled(bool(use.after and use.size))

    def _list(self) -> None:
        uses = disk_usage.uses()
        self.table.show_rows(COLUMNS, uses)
        self.total.setText(f"{format_bytes(sum(use.size for use in uses))} in all")

    def _show(self) -> None:
        path = self.table.current.path
        show_on_desktop(next(filter(Path.is_dir, (path, *path.parents))))

    def _clear(self) -> None:
        use = self.table.current
        if not agrees(self, "Clear", f"Free {format_bytes(use.size)}? {use.after}"):
            return
        try:
            disk_usage.clear(use)
        except InspectorError as error:
            self.notice.say(str(error))
        self._list()
