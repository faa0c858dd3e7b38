"""The selected edit's report card, as a row of tiles."""

from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from inspector.editing.edit import Edit
from inspector.editing.evaluation.report_card_results import EXPLANATIONS, TITLES, Grade
from inspector.gui.edit_tab.selection import Reports
from inspector.gui.style import theme
from inspector.gui.widgets.basic import Notice, button, column, fill, hint, label, row


class Tile(QFrame):
    def __init__(self, title: str, explanation: str) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self.setToolTip(explanation)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.figure = label(role="heading")
        layout = column(label(title, "muted"), self.figure)
        layout.setSpacing(0)
        fill(self, layout).setContentsMargins(10, 5, 4, 6)

    def show_grade(self, grade: Grade | None) -> None:
        good = grade.good if grade else None
        for widget in self, self.figure:
            theme.mark(widget, {None: "", True: "success", False: "warning"}[good])
        self.figure.setText(str(grade or "…"))


def _heading(edit: Edit) -> str:
    about = f"{edit} · {edit.how}"
    return about if edit.on else f"If it were switched on: {about}"


class CardView(QWidget):
    def __init__(self, reports: Reports) -> None:
        super().__init__()
        self._reports = reports
        self.about = hint()
        self.failures = hint()
        self.tiles = list(map(Tile, TITLES, EXPLANATIONS, strict=True))
        self.notice = Notice()
        self.again = button("Check again", lambda: reports.select(reports.selected))
        tiles = row()
        for tile in self.tiles:
            tiles.addWidget(tile, 1)
        heading = row(label("Report card", "heading"), self.about)
        layout = column(heading, tiles, self.failures, row(self.notice, self.again, stretch=self.notice))
        layout.setSpacing(5)
        self.setLayout(layout)
        reports.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        edit = self._reports.selected
        card = self._reports.card
        self.setVisible(edit is not None)
        self.about.setText(_heading(edit) if edit else "")
        for index, tile in enumerate(self.tiles):
            tile.show_grade(card.grades[index] if card else None)
        self.failures.setText(card.failures if card else "")
        self.failures.setVisible(bool(self.failures.text()))
        self.notice.say(self._reports.problem, "warning")
        self.again.setVisible(bool(self._reports.problem))
