"""The four tabs, and the ways that lead from one to another."""

from PySide6.QtWidgets import QTabWidget, QWidget

from inspector.gui.bench_tab.tab import BenchTab
from inspector.gui.core.session import Session
from inspector.gui.edit_tab.tab import EditTab
from inspector.gui.trace_tab.tab import TraceTab
from inspector.gui.widgets.basic import start_typing_in
from inspector.gui.workspace_tab.tab import WorkspaceTab
from inspector.workspace.entries import Entry, EntryKind


class MainTabs(QTabWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.trace = TraceTab(session)
        self.edit = EditTab(session)
        self.bench = BenchTab(session)
        self.workspace = WorkspaceTab(session)
        self.addTab(self.trace, "Trace")
        self.addTab(self.edit, "Edit")
        self.addTab(self.bench, "Benchmark")
        self.addTab(self.workspace, "Workspace")
        self.setMinimumHeight(200)  # whatever a hidden page asks for, the window must fit a small screen

        self.trace.edit_requested.connect(self.start_editing)
        self.edit.generations.measure.clicked.connect(self._measure_edits)
        self.currentChanged.connect(lambda: self.trace.enlarge.setChecked(False))
        session.command_failed.connect(lambda: self.setCurrentWidget(self.edit))  # where the reason shows
        session.training_wanted.connect(self._offer_training)

    @property
    def entry(self) -> Entry | None:
        """Of the finished result that is on show."""
        tab = self.currentWidget()
        return tab.entry if isinstance(tab, TraceTab | EditTab | WorkspaceTab) else None

    def show_page(self, content: QWidget) -> None:
        """Innermost first, so that no other page is shown on the way and starts work."""
        for tabs in *self.findChildren(QTabWidget), self:
            for page in map(tabs.widget, range(tabs.count())):
                if page and (page is content or page.isAncestorOf(content)):
                    tabs.setCurrentWidget(page)

    def show_page_for(self, entry: Entry) -> None:
        """The one on which it was made."""
        pages: dict[EntryKind, QWidget] = {
            EntryKind.SEVERED: self.trace.severed,
            EntryKind.DIFFERENCE: self.trace.compare,
            EntryKind.EDIT: self.edit.generations,
            EntryKind.GENERATIONS: self.edit.generations,
            EntryKind.EDITORS: self.edit.comparison,
        }
        self.show_page(pages.get(entry.kind, self.trace.main))

    def turn_page(self, by: int) -> None:
        if pages := self.currentWidget().findChild(QTabWidget):
            pages.setCurrentIndex((pages.currentIndex() + by) % pages.count())

    def start_editing(self) -> None:
        self.setCurrentWidget(self.edit)
        start_typing_in(self.edit.target)

    def _offer_training(self, method: str) -> None:
        self.show_page(self.edit.training)
        self.edit.training.offer(method)

    def _measure_edits(self) -> None:
        self.setCurrentWidget(self.bench)
        self.bench.measure_edits()
