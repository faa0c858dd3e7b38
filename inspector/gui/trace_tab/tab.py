"""The Trace tab: the three grids first, and the rest of an investigation on pages behind them."""

from PySide6.QtCore import QModelIndex, Signal
from PySide6.QtWidgets import QTabWidget, QToolButton, QWidget

from inspector.gui.core.session import Session
from inspector.gui.trace_tab.average import AveragePage
from inspector.gui.trace_tab.compare import ComparePage
from inspector.gui.trace_tab.grids import GridsPage
from inspector.gui.trace_tab.heads import InsidePage
from inspector.gui.trace_tab.lens import LensPage
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.trace_tab.severed import SeveredPage
from inspector.gui.widgets.basic import Advanced, column, control, fill, row
from inspector.gui.widgets.result_page import ResultPage
from inspector.text.prompts import Prompt
from inspector.workspace.entries import Entry


class TraceTab(QWidget):
    edit_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        settings = TraceSettingsPanel(session.form)
        self.settings = settings
        self.main = GridsPage(session, settings, self.edit_requested.emit, self._pin)
        self.severed = SeveredPage(session, settings)
        self.lens = LensPage(session, settings)
        self.inside = InsidePage(session, settings)
        self.compare = ComparePage(session, settings)
        self.average = AveragePage(session, settings)
        self.enlarge = QToolButton()
        self.enlarge.setCheckable(True)
        self.enlarge.setToolTip("Hide the prompt bar, to make room for a long prompt's grids (F11)")
        self.enlarge.toggled.connect(self._name_enlarge)
        self._name_enlarge(False)
        self.pages = QTabWidget()
        self.pages.setObjectName("pages")
        pages = {
            "Grids": self.main,
            "Severed": self.severed,
            "Logit lens": self.lens,
            "Inside a cell": self.inside,
            "Compare": self.compare,
            "Average": self.average,
        }
        for name, page in pages.items():
            self.pages.addTab(page, name)
        self.pages.setCornerWidget(fill(QWidget(), row(control(self.enlarge), 8, Advanced(settings))))
        fill(self, column(settings, self.pages, stretch=self.pages)).setContentsMargins(14, 6, 14, 10)

        self.main.grids.opened.connect(self._open_grid_cell)
        self.main.card.inside.clicked.connect(self._open_grid_cell)
        self.lens.table.activated.connect(self._open_lens_cell)

    @property
    def entry(self) -> Entry | None:
        page = self.pages.currentWidget()
        return page.entry if isinstance(page, ResultPage) else None

    def _name_enlarge(self, enlarged: bool) -> None:
        self.enlarge.setText("Show the prompt bar" if enlarged else "Enlarge")
        self.enlarge.setShortcut("F11")  # a new text clears it

    def _pin(self) -> None:
        if self.main.entry:
            self.compare.pin(self.main.entry)
            self.main.pin.setEnabled(False)
            self.main.notice.say("Pinned. Change the prompt or the model, and open “Compare”.", "success")

    def _open_grid_cell(self) -> None:
        if self.main.trace and (cell := self.main.grids.cell):
            self._open(self.main.trace.prompt, cell.token, cell.layer)

    def _open_lens_cell(self, index: QModelIndex) -> None:
        if self.lens.result:
            self._open(self.lens.result.prompt, index.row(), index.column())

    def _open(self, shown: Prompt, token: int, layer: int) -> None:
        if analysis := self._session.analysis:  # a swap may have added a start token to what is shown
            self.inside.open_cell(analysis.prompt, token - len(shown.ids) + len(analysis.prompt.ids), layer)
            self.pages.setCurrentWidget(self.inside)
