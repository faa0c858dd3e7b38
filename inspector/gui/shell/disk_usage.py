"""What is kept on disk, with a way to clear caches."""

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QMessageBox, QWidget

from inspector.errors import InspectorError
from inspector.formatting import format_bytes
from inspector.gui.widgets.basic import STRETCH, Notice, button, column, fill, label, row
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
        self.table, self.total, self.notice = Table("Disk use", lambda use: use.path), label(role="muted"), Notice()
        self.clear = button("Clear…", self._clear)
        buttons = row(
            self.total, STRETCH, button("Show the folder", self._show), self.clear, button("Close", self.reject)
        )
        fill(self, column(self.table, self.notice, buttons), margin=12)
        self.resize(640, 440)
        self.table.chosen.connect(
            lambda: self.clear.setEnabled(bool(self.table.current.after and self.table.current.size))
        )
        self._list()

    def _list(self) -> None:
        self.table.show_rows(COLUMNS, uses := disk_usage.uses())
        self.total.setText(f"{format_bytes(sum(use.size for use in uses))} in all")

    def _show(self) -> None:
        path = self.table.current.path
        QDesktopServices.openUrl(QUrl.fromLocalFile(next(each for each in (path, *path.parents) if each.is_dir())))

    def _clear(self) -> None:
        use = self.table.current
        if (
            QMessageBox.question(self, "Clear", f"Free {format_bytes(use.size)}? {use.after}")
            == QMessageBox.StandardButton.Yes
        ):
            try:
                disk_usage.clear(use)
            except InspectorError as error:
                self.notice.say(str(error))
            self._list()
