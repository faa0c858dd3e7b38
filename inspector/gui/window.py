"""The main window: the prompt bar, the tabs, a lesson's text and the status line."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QContextMenuEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QLineEdit,
    QMainWindow,
    QMenu,
    QPlainTextEdit,
    QSplitter,
    QTabWidget,
    QWidget,
)

from inspector.errors import InspectorError
from inspector.gui.bench_tab.tab import BenchTab
from inspector.gui.core.session import Session
from inspector.gui.core.window_state import WindowStateSaver
from inspector.gui.edit_tab.tab import EditTab
from inspector.gui.prompt_bar.bar import PromptBar
from inspector.gui.prompt_bar.model_bar import WeightsSwitch
from inspector.gui.shell import preferences
from inspector.gui.shell.documents import Documents
from inspector.gui.shell.export_actions import Outputs
from inspector.gui.shell.lesson_bar import LessonBar
from inspector.gui.shell.menus import add_menus
from inspector.gui.style import theme
from inspector.gui.trace_tab.tab import TraceTab
from inspector.gui.widgets.basic import Advanced, Notice, button, column, control, fill, flat_menu, row
from inspector.gui.widgets.status import JobStatus
from inspector.gui.workspace_tab.tab import WorkspaceTab
from inspector.workspace.entries import Entry

NOTICE_MS = 6000


def _type_in(field: QLineEdit) -> None:
    field.setFocus()
    field.selectAll()


class MainWindow(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.session = session
        self.prompt_bar, self.notice = PromptBar(session), Notice()
        self.trace_tab, self.edit_tab = TraceTab(session), EditTab(session)
        self.bench_tab, self.workspace_tab = BenchTab(session), WorkspaceTab(session)
        self.tabs, self.status = QTabWidget(), JobStatus(session.runner)
        self.saver = WindowStateSaver(session, self)
        self.documents, self.outputs, self.lesson = Documents(self), Outputs(self), LessonBar(self)
        self.presenting = QAction("&Presentation", self, shortcut=QKeySequence("F5"), checkable=True)
        self.leave = button("Leave (F5)", self.presenting.toggle, tip="Leave the presentation")
        self.switch = WeightsSwitch(session, names_model=True)  # for when the model's row is hidden
        self.menus = add_menus(self)
        self._fading = QTimer(self, singleShot=True, interval=NOTICE_MS)
        self._arrange()
        self._connect()
        self._recall_layout()
        self._name()
        self.prompt_bar.text.setFocus()

    def _arrange(self) -> None:
        tabs = {
            "Trace": self.trace_tab,
            "Edit": self.edit_tab,
            "Benchmark": self.bench_tab,
            "Workspace": self.workspace_tab,
        }
        for name, tab in tabs.items():
            self.tabs.addTab(tab, name)
        self.output_menu = QMenu(self)
        self.output_menu.addActions(self.outputs.actions)
        lessons = flat_menu("Lessons", self.menus["Lessons"])  # also while presenting
        self.tabs.setCornerWidget(
            fill(QWidget(), row(lessons, 8, control(flat_menu("Save or copy", self.output_menu))))
        )
        central = fill(QWidget(), column(self.prompt_bar, self.notice, self.tabs, self.lesson, stretch=self.tabs))
        central.setContentsMargins(14, 10, 14, 0)
        self.setCentralWidget(central)
        self.statusBar().addWidget(self.status, 1)
        for each in self.switch, self.leave:
            self.statusBar().addPermanentWidget(each)
            each.hide()
        self.statusBar().setContentsMargins(0, 0, 10, 0)
        self.tabs.setMinimumHeight(200)  # whatever a hidden page asks for, the window must fit a small screen
        self.statusBar().setSizeGripEnabled(False)
        for field in *self.findChildren(QLineEdit), *self.findChildren(QPlainTextEdit):
            field.setAcceptDrops(False)  # a file that lands on one is opened, not typed

    def _connect(self) -> None:
        session = self.session
        self.trace_tab.edit_requested.connect(self.start_editing)
        self.edit_tab.generations.measure.clicked.connect(self._measure_edits)
        self.workspace_tab.revisited.connect(self._go_back_to)
        self.workspace_tab.report.clicked.connect(self.documents.report)
        self.workspace_tab.copy.clicked.connect(self.outputs.copy_code.trigger)
        session.command_failed.connect(lambda: self.tabs.setCurrentWidget(self.edit_tab))  # where the reason shows
        self.trace_tab.enlarge.toggled.connect(self.prompt_bar.setHidden)
        self.tabs.currentChanged.connect(lambda: self.trace_tab.enlarge.setChecked(False))
        self.tabs.tabBarClicked.connect(self.notice.hide)
        for signal in session.workspace.failed, session.runner.worker.failed, self.saver.failed:
            signal.connect(self.complain)
        self.edit_tab.stack.used.connect(preferences.add_recent)
        session.training_wanted.connect(self._offer_training)
        session.workspace.replaced.connect(self._name)
        self.presenting.toggled.connect(self._present)
        self._fading.timeout.connect(self.notice.hide)

    def say(self, message: str) -> None:
        self.notice.say(message, "success")
        self._fading.start()

    def complain(self, problem: str) -> None:
        self._fading.stop()
        self.notice.say(problem)

    def attempt(self, action: Callable[[], object], success: str = "") -> bool:
        self.notice.say("")
        try:
            action()
        except InspectorError as error:
            self.complain(str(error))
            return False
        if success:
            self.say(success)
        return True

    def show_page(self, content: QWidget) -> None:
        """Innermost first, so that no other page is shown on the way and starts work."""
        for tabs in *self.tabs.findChildren(QTabWidget), self.tabs:
            for page in map(tabs.widget, range(tabs.count())):
                if page and (page is content or page.isAncestorOf(content)):
                    tabs.setCurrentWidget(page)

    def turn_page(self, by: int) -> None:
        if pages := self.tabs.currentWidget().findChild(QTabWidget):
            pages.setCurrentIndex((pages.currentIndex() + by) % pages.count())

    def start_typing(self) -> None:
        self.trace_tab.enlarge.setChecked(False)
        _type_in(self.prompt_bar.text)

    def start_editing(self) -> None:
        self.tabs.setCurrentWidget(self.edit_tab)
        _type_in(self.edit_tab.target)

    def choose_theme(self, choice: str) -> None:
        preferences.remember(theme=choice)
        theme.apply(choice)

    def _offer_training(self, method: str) -> None:
        self.show_page(self.edit_tab.training)
        self.edit_tab.training.offer(method)

    def _measure_edits(self) -> None:
        self.tabs.setCurrentWidget(self.bench_tab)
        self.bench_tab.measure_edits()

    def _go_back_to(self, entry: Entry) -> None:
        self.saver.go_back_to(entry)
        trace, edit = self.trace_tab, self.edit_tab
        pages = {"edit": edit.generations, "before and after": edit.generations, "editors": edit.contest}
        self.show_page(
            (pages | {"severed trace": trace.severed, "two traces": trace.compare}).get(entry.kind, trace.main)
        )

    def _name(self) -> None:
        self.setWindowTitle(f"{self.session.workspace.path.stem} – LM Inspector")

    def make_room(self) -> None:
        """A presentation hides the controls. So does a lesson, which also turns the pages itself."""
        presenting, teaching = self.presenting.isChecked(), self.lesson.is_running
        bare = presenting or teaching
        for each in self.findChildren(Advanced):
            each.setChecked(each.isChecked() and not bare)
        for widget in (each for each in self.findChildren(QWidget) if each.property("control")):
            widget.setHidden(bare)
        for pages in self._pages.values():
            pages.tabBar().setHidden(teaching)
            if corner := pages.cornerWidget():
                corner.setHidden(teaching)
        self.edit_tab.controls.setHidden(teaching)
        self.prompt_bar.show_model(not bare)
        self.switch.setVisible(bare)
        self.menuBar().setHidden(presenting)
        self.leave.setVisible(presenting)

    def _present(self, presenting: bool) -> None:
        if presenting:
            self._remember_layout()
        self.make_room()
        theme.apply(large=presenting)
        full = Qt.WindowState.WindowFullScreen
        self.setWindowState(self.windowState() | full if presenting else self.windowState() & ~full)

    def _remember_layout(self) -> None:
        pages = {name: each.currentIndex() for name, each in self._pages.items()}
        splits = {name: each.saveState() for name, each in self._splitters.items()}
        preferences.remember(geometry=self.saveGeometry(), **pages, **splits)

    def _recall_layout(self) -> None:
        self._pages = {
            "tab": self.tabs,
            "trace": self.trace_tab.pages,
            "edit": self.edit_tab.pages,
            "benchmark": self.bench_tab.pages,
        }
        self._splitters = {f"split{at}": each for at, each in enumerate(self.findChildren(QSplitter))}
        self.resize(self.screen().availableSize().boundedTo(QSize(1240, 760)))
        stored = preferences.preferences()
        if isinstance(geometry := stored.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        for name, pages in self._pages.items():
            if (index := str(stored.value(name))).isdecimal():
                pages.setCurrentIndex(int(index[:3]))
        for name, splitter in self._splitters.items():
            if isinstance(state := stored.value(name), QByteArray):
                splitter.restoreState(state)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.tabs.rect().contains(self.tabs.mapFromGlobal(event.globalPos())):
            self.outputs.pointed = QApplication.widgetAt(event.globalPos())
            self.output_menu.exec(event.globalPos())
            self.outputs.pointed = None

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self.documents.open(Path(url.toLocalFile()))

    def closeEvent(self, event: QCloseEvent) -> None:
        teaching = self.lesson.is_running
        if not self.documents.may_leave():
            event.ignore()
            return
        if not (teaching or self.presenting.isChecked()):
            self._remember_layout()
        if not teaching:
            self.documents.remember()  # of several windows, the last to close opens next
        self.session.workspace.close()
        self.session.runner.worker.stop()
