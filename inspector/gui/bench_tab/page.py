"""A view of the stored results that does no work while it is hidden."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLayout, QStackedWidget, QWidget

from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.widgets.basic import column, fill, label


class StoredResultsPage(QWidget):
    needs_items = True

    def __init__(self, stored: StoredResults, invitation: str, *above: QLayout) -> None:
        """What is `above` also shows while the page is empty."""
        super().__init__()
        self.stored = stored
        self._invitation = invitation
        self.empty = label(invitation, "muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._states = QStackedWidget()
        self._states.addWidget(self.empty)
        self.setLayout(column(*above, self._states, stretch=self._states))
        stored.changed.connect(self.update_page)

    def set_content(self, layout: QLayout) -> None:
        self._states.addWidget(fill(QWidget(), layout))

    def refresh(self) -> bool:
        """Show the results, and say whether there was anything to show."""
        raise NotImplementedError

    def update_page(self) -> None:
        if self.isVisible():
            if self.needs_items:
                self.stored.read_items()
            self.empty.setText("Reading the stored results…" if self.stored.is_reading else self._invitation)
            self._states.setCurrentIndex(int(self.refresh()))

    def showEvent(self, event: QShowEvent) -> None:
        self.update_page()
