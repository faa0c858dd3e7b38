"""The main window: the prompt bar, the tabs, a lesson's text and the status line."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QContextMenuEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QLineEdit, QMainWindow, QPlainTextEdit, QSplitter, QWidget

from inspector.gui.core.session import Session
from inspector.gui.core.window_state import WindowStateSaver
from inspector.gui.prompt_bar.bar import PromptBar
from inspector.gui.prompt_bar.model_bar import WeightsSwitch
from inspector.gui.shell import menus, preferences
from inspector.gui.shell.banner import Banner
from inspector.gui.shell.documents import Documents
from inspector.gui.shell.export_actions import ExportMenu
from inspector.gui.shell.file_opener import FileOpener
from inspector.gui.shell.lesson_bar import LessonBar
from inspector.gui.shell.tabs import MainTabs
from inspector.gui.style import theme
from inspector.gui.widgets.basic import Advanced, button, column, control, fill, flat_menu, is_control, row
from inspector.gui.widgets.status import JobStatus
from inspector.workspace.entries import Entry


class MainWindow(QMainWindow):
    """It makes the parts and connects them. None of them knows it as more than a parent widget."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.session = session
        self.prompt_bar = PromptBar(session)
        self.notice = Banner()
        self.tabs = MainTabs(session)
        self.trace_tab = self.tabs.trace
        self.edit_tab = self.tabs.edit
        self.bench_tab = self.tabs.bench
        self.workspace_tab = self.tabs.workspace
        self.status = JobStatus(session.runner)
        self.saver = WindowStateSaver(session, self)
        self.documents = Documents(session, self.saver, self.notice, self)
        self.lesson = LessonBar(session, self.tabs, self.documents, self.saver, self.notice)
        self.opener = FileOpener(self.tabs, self.prompt_bar.model_bar.picker, self.documents, self.lesson, self.notice)
        self.exports = ExportMenu(session, self.tabs, self.notice)
        self.lessons_menu = menus.lessons_menu(self, session, self.lesson, self.notice)
        self.presenting = QAction("&Presentation", self, shortcut=QKeySequence("F5"), checkable=True)
        self.leave = button("Leave (F5)", self.presenting.toggle, tip="Leave the presentation")
        self.switch = WeightsSwitch(session, names_model=True)  # for when the model's row is hidden
        self._add_menus()
        self._arrange()
        self._connect()
        self._recall_layout()
        self._name()
        self.prompt_bar.text.setFocus()

    def show_page(self, content: QWidget) -> None:
        self.tabs.show_page(content)

    def _add_menus(self) -> None:
        models = self.prompt_bar.model_bar
        for menu in (
            menus.file_menu(self, self.documents, self.opener, models, self.exports, self.edit_tab.stack),
            menus.edit_menu(self, self.tabs, self.prompt_bar, self.exports),
            menus.view_menu(self, self.tabs, models.switch, self.presenting),
            self.lessons_menu,
            menus.help_menu(self),
        ):
            self.menuBar().addMenu(menu)
            # The window's own too, so that they work while a presentation hides the menus.
            self.addActions([action for action in menu.actions() if not action.shortcut().isEmpty()])
        self.lesson.others.setMenu(self.lessons_menu)

    def _arrange(self) -> None:
        lessons = flat_menu("Lessons", self.lessons_menu)  # also while presenting
        exports = control(flat_menu("Save or copy", self.exports))
        self.tabs.setCornerWidget(fill(QWidget(), row(lessons, 8, exports)))
        central = fill(QWidget(), column(self.prompt_bar, self.notice, self.tabs, self.lesson, stretch=self.tabs))
        central.setContentsMargins(14, 10, 14, 0)
        self.setCentralWidget(central)
        self.statusBar().addWidget(self.status, 1)
        for widget in self.switch, self.leave:
            self.statusBar().addPermanentWidget(widget)
            widget.hide()
        self.statusBar().setContentsMargins(0, 0, 10, 0)
        self.statusBar().setSizeGripEnabled(False)
        for field in *self.findChildren(QLineEdit), *self.findChildren(QPlainTextEdit):
            field.setAcceptDrops(False)  # a file that lands on one is opened, not typed

    def _connect(self) -> None:
        session = self.session
        self.trace_tab.enlarge.toggled.connect(self.prompt_bar.setHidden)
        self.edit_tab.stack.used.connect(preferences.add_recent)
        self.workspace_tab.revisited.connect(self._go_back_to)
        self.workspace_tab.report.clicked.connect(self.documents.report)
        self.workspace_tab.copy.clicked.connect(self.exports.copy_code.trigger)
        self.tabs.tabBarClicked.connect(self.notice.hide)
        self.documents.leaving.connect(self.workspace_tab.keep_note)
        self.documents.switched.connect(self.trace_tab.main.restart)  # so that the new workspace has the trace on show
        self.lesson.running_changed.connect(self._make_room)
        self.status.cancel.clicked.connect(lambda: self.lesson.show_problem("Stopped."))
        self.presenting.toggled.connect(self._present)
        session.workspace.replaced.connect(self._name)
        for signal in session.workspace.failed, session.runner.worker.failed, self.saver.failed:
            signal.connect(self.notice.complain)

    def _go_back_to(self, entry: Entry) -> None:
        self.saver.go_back_to(entry)
        self.tabs.show_page_for(entry)

    def _name(self) -> None:
        self.setWindowTitle(f"{self.session.workspace.path.stem} – LM Inspector")

    def _make_room(self) -> None:
        """A presentation hides the controls. So does a lesson, which also turns the pages itself."""
        presenting = self.presenting.isChecked()
        teaching = self.lesson.is_running
        bare = presenting or teaching
        if bare:
            for advanced in self.findChildren(Advanced):
                advanced.setChecked(False)
        for widget in filter(is_control, self.findChildren(QWidget)):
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
        self._make_room()
        theme.apply(large=presenting)
        full = Qt.WindowState.WindowFullScreen
        self.setWindowState(self.windowState() | full if presenting else self.windowState() & ~full)

    def _remember_layout(self) -> None:
        pages = {name: tabs.currentIndex() for name, tabs in self._pages.items()}
        splits = {name: splitter.saveState() for name, splitter in self._splitters.items()}
        preferences.remember(geometry=self.saveGeometry(), **pages, **splits)

    def _recall_layout(self) -> None:
        self._pages = {
            "tab": self.tabs,
            "trace": self.trace_tab.pages,
            "edit": self.edit_tab.pages,
            "benchmark": self.bench_tab.pages,
        }
        self._splitters = {f"split{at}": splitter for at, splitter in enumerate(self.findChildren(QSplitter))}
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
            self.exports.open_at(event.globalPos())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self.opener.open(Path(url.toLocalFile()))

    def closeEvent(self, event: QCloseEvent) -> None:
        teaching = self.lesson.is_running
        if not self.documents.may_leave():
            event.ignore()
            return
        if not (teaching or self.presenting.isChecked()):
            self._remember_layout()
        self.documents.remember()  # of several windows, the last to close opens next
        self.session.workspace.close()
        self.session.runner.worker.stop()
