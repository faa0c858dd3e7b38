"""The main window: the prompt bar, the tabs, the menus and the status line."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QCloseEvent, QKeySequence
from PySide6.QtWidgets import QLineEdit, QMainWindow, QTabWidget, QWidget

from inspector.gui.bench_tab.tab import BenchTab
from inspector.gui.edit_tab.tab import EditTab
from inspector.gui.prompt_bar.bar import PromptBar
from inspector.gui.session import Session
from inspector.gui.trace_tab.tab import TraceTab
from inspector.gui.widgets.basic import column, fill
from inspector.gui.widgets.status import JobStatus


def _type_in(field: QLineEdit) -> None:
    field.setFocus()
    field.selectAll()


class MainWindow(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.setWindowTitle("LM Inspector")
        self.resize(self.screen().availableSize().boundedTo(QSize(1240, 760)))
        self.prompt_bar = PromptBar(session)
        self.trace_tab = TraceTab(session)
        self.edit_tab = EditTab(session)
        self.bench_tab = BenchTab(session)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.trace_tab, "Trace")
        self.tabs.addTab(self.edit_tab, "Edit")
        self.tabs.addTab(self.bench_tab, "Benchmark")
        self.status = JobStatus(session.runner)
        central = fill(QWidget(), column(self.prompt_bar, self.tabs, stretch=self.tabs))
        central.setContentsMargins(14, 10, 14, 0)
        self.setCentralWidget(central)
        self.statusBar().addWidget(self.status, 1)
        self.statusBar().setSizeGripEnabled(False)
        self._add_menus()
        self.trace_tab.edit_requested.connect(self._start_editing)
        self.edit_tab.generations.measure.clicked.connect(self._measure_edits)
        session.command_failed.connect(lambda: self.tabs.setCurrentWidget(self.edit_tab))  # where the reason shows
        self.trace_tab.enlarge.toggled.connect(self.prompt_bar.setHidden)
        self.tabs.currentChanged.connect(lambda: self.trace_tab.enlarge.setChecked(False))
        self.prompt_bar.text.setFocus()

    def _add_menus(self) -> None:
        stack, model_bar = self.edit_tab.stack, self.prompt_bar.model_bar
        file = self.menuBar().addMenu("&File")
        file.addAction("Open Model &Folder…", model_bar.choose_folder)
        file.addActions([stack.open, stack.save, stack.export])
        file.addSeparator()
        file.addAction("&Quit", QKeySequence("Ctrl+Q"), self.close)
        edit = self.menuBar().addMenu("&Edit")
        edit.addActions([stack.undo, stack.redo, stack.remove])
        edit.addSeparator()
        edit.addAction("&Type a Prompt", QKeySequence("Ctrl+L"), self._start_typing)
        view = self.menuBar().addMenu("&View")
        view.addAction("&Trace", QKeySequence("Ctrl+1"), lambda: self.tabs.setCurrentWidget(self.trace_tab))
        view.addAction("&Edit", QKeySequence("Ctrl+2"), self._start_editing)
        view.addAction("&Benchmark", QKeySequence("Ctrl+3"), lambda: self.tabs.setCurrentWidget(self.bench_tab))
        view.addSeparator()
        view.addAction(
            "&Switch Original and Edited",
            QKeySequence("Ctrl+T"),
            lambda: model_bar.show_edited(not self.session.state.showing_edited),
        )

    def _start_typing(self) -> None:
        self.trace_tab.enlarge.setChecked(False)
        _type_in(self.prompt_bar.text)

    def _start_editing(self) -> None:
        self.tabs.setCurrentWidget(self.edit_tab)
        _type_in(self.edit_tab.target)

    def _measure_edits(self) -> None:
        self.tabs.setCurrentWidget(self.bench_tab)
        self.bench_tab.measure_edits()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.runner.worker.stop()
