"""The Benchmark tab: choose tasks and models on the left, and read the results on the right."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QTabWidget, QWidget

from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.results import Run
from inspector.benchmarks.spec import TaskSpec
from inspector.errors import InspectorError
from inspector.gui.bench_tab.chart import ChartPage
from inspector.gui.bench_tab.differences_page import DifferencesPage
from inspector.gui.bench_tab.editor_picker import EditorPicker, makes_edits
from inspector.gui.bench_tab.editors_page import EditorsPage
from inspector.gui.bench_tab.items_page import ItemsPage
from inspector.gui.bench_tab.ledger.bank_page import BankPage
from inspector.gui.bench_tab.ledger.checkpoints_page import CheckpointsPage
from inspector.gui.bench_tab.ledger.ledger_page import LedgerPage
from inspector.gui.bench_tab.model_picker import ModelQueue
from inspector.gui.bench_tab.results_model import Stored
from inspector.gui.bench_tab.runs_page import RunsPage
from inspector.gui.bench_tab.settings import BenchSettingsPanel
from inspector.gui.bench_tab.task_picker import TaskPicker
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.widgets.basic import STRETCH, Advanced, Notice, button, column, control, fill, narrow, row, scrolling

if TYPE_CHECKING:
    from inspector.gui.core.backend import Backend

MAX_PROBLEMS = 4
STOPPED = "Stopped. What was scored is kept as a fair sample, and running it again goes on from there."


class BenchTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.stored = stored = Stored(session.runner, self)
        self.tasks, self.models, self.settings = (
            TaskPicker(session.form),
            ModelQueue(session, stored),
            BenchSettingsPanel(session.form),
        )
        self.editors, self.editing = EditorPicker(session), EditorsPage(stored)
        self.run = button("Run", self._run_or_stop, "primary")
        self.against = button(
            "Original against edited", self.measure_edits, tip="Run the ticked tasks with and without the edits"
        )
        self.notice = Notice()
        self.chart, self.items = ChartPage(stored), ItemsPage(stored)
        self.differences, self.runs = DifferencesPage(stored), RunsPage(stored, session.runner)
        self.ledger, self.checkpoints = LedgerPage(stored, session.form), CheckpointsPage(stored, session.runner)
        self.bank = BankPage(session.runner, lambda: self._selections() or [])
        self.normalised = QCheckBox("Length-normalised")
        self.normalised.setToolTip("Divide each choice's log-likelihood by its length in characters")
        self.pages = QTabWidget()
        self.pages.setObjectName("pages")
        self._problems: list[str] = []
        self._arrange()

        self.normalised.toggled.connect(stored.set_normalised)
        session.form.bind("bench.normalised", self.normalised)
        session.cleared.connect(self._forget_problems)
        for page in self.chart, self.runs, self.ledger:
            page.chosen.connect(self._show_items)
        self.checkpoints.score_requested.connect(self._score_checkpoints)
        self.bank.opened.connect(lambda pair: self.tasks.add_bank(*pair))
        self.tasks.failed.connect(self.notice.say)
        self.pages.currentChanged.connect(self._turn_page)
        self.runs.resume_requested.connect(self._resume)
        for signal in self.runs.said, self.checkpoints.said:
            signal.connect(lambda message: self.notice.say(message, "success"))
        stored.failed.connect(self.notice.say)
        session.runner.changed.connect(self._enable)
        self.tasks.changed.connect(self._offer_editors)
        self._offer_editors()
        self._enable()

    def _arrange(self) -> None:
        pages = {"Chart": self.chart, "Items": self.items, "Differences": self.differences}
        ledger = {"Ledger": self.ledger, "Checkpoints": self.checkpoints, "Bank": self.bank}
        for name, page in (pages | {"Editors": self.editing} | ledger | {"History": self.runs}).items():
            self.pages.addTab(page, name)
        self.pages.setCornerWidget(self.normalised)
        choices = column(
            self.tasks,
            self.editors,
            self.models,
            row(Advanced(self.settings), STRETCH),
            self.settings,
            stretch=self.tasks,
        )
        area = scrolling(fill(QWidget(), choices))
        left = fill(QWidget(), column(area, row(self.run, self.against, stretch=self.run), stretch=area))
        control(narrow(left, 280))
        right = column(self.notice, self.pages, stretch=self.pages)
        fill(self, row(left, 8, right, stretch=right), margin=14)

    def showEvent(self, event: QShowEvent) -> None:
        self.stored.read()

    def measure_edits(self) -> None:
        chosen = self._selections()
        if chosen is None:
            return
        selections = [selection for selection in chosen if not makes_edits(selection)]
        self.notice.say("" if selections else "Tick a task of perplexity or accuracy.", "warning")
        if selections and self.against.isEnabled():
            self.pages.setCurrentWidget(self.differences)
            self._start(lambda backend: backend.bench_edits(selections))

    def score(self, selections: list[TaskSpec]) -> None:
        """The open model."""
        self._start(lambda backend: backend.bench([None], selections, self._session.device))

    def _selections(self) -> list[TaskSpec] | None:
        """None if a setting cannot be used, which is then said."""
        try:
            chosen = dict.fromkeys(map(self.settings.applied_to, self.tasks.selections))
        except InspectorError as error:
            self.notice.say(str(error))
            return None
        return [selection for task in chosen for selection in self.editors.applied_to(task)]

    def _offer_editors(self) -> None:
        self.editors.setVisible(any(map(makes_edits, self.tasks.selections)))

    def _run_or_stop(self) -> None:
        if self._session.runner.is_busy(Lane.BENCHMARK):
            self._session.runner.cancel(Lane.BENCHMARK)
            return
        selections, names = self._selections(), self.models.names
        if selections is None:
            return
        if not names:
            self.notice.say("Tick at least one model.", "warning")
        elif not selections:
            self.notice.say(f"Tick at least one {'editor' if self.tasks.selections else 'task'}.", "warning")
        else:
            if any(map(makes_edits, selections)):
                self.pages.setCurrentWidget(self.editing)
            elif self.pages.currentWidget() is self.editing:
                self.pages.setCurrentWidget(self.chart)
            self._start(lambda backend: backend.bench(names, selections, self._session.device))

    def _score_checkpoints(self, names: list[str]) -> None:
        if selections := self._selections():
            self.pages.setCurrentWidget(self.ledger)
            self._start(lambda backend: backend.bench_checkpoints(names, selections, self._session.device))
        elif selections is not None:
            self.notice.say("Tick at least one task.", "warning")

    def _resume(self, run: Run) -> None:
        self._start(lambda backend: backend.resume(run, self._session.device))

    def _turn_page(self) -> None:
        self.normalised.setEnabled(self.pages.currentWidget() in (self.chart, self.items, self.differences))
        if not self._problems:
            self.notice.say("")

    def _forget_problems(self) -> None:
        self._problems = []
        self.notice.say("")

    def _start(self, call: Callable[[Backend], object]) -> None:
        self._forget_problems()
        self.items.show_run(None)
        self.editing.show_run(None)
        task = WorkerTask(Lane.BENCHMARK, call, "Benchmarking", on_partial=self._take, on_error=self._take)
        task.on_cancelled = lambda: self.notice.say(f"{self._listed_problems}\n{STOPPED}".strip(), "warning")
        self._session.runner.submit(task)

    @property
    def _listed_problems(self) -> str:
        more = len(self._problems) - MAX_PROBLEMS
        return "\n".join(self._problems[:MAX_PROBLEMS] + [f"And {more:,} more."] * (more > 0))

    def _take(self, partial: object) -> None:
        if isinstance(partial, AnyResult):
            self.stored.put(partial)
        elif isinstance(partial, str) and partial not in self._problems:
            self._problems.append(partial)
            self.notice.say(self._listed_problems)

    def _show_items(self, key: str) -> None:
        if key not in self.stored.summaries:
            return
        page = self.editing if self.stored.summaries[key].about.kind == "edits" else self.items
        page.show_run(key)
        self.pages.setCurrentWidget(page)

    def _enable(self) -> None:
        busy = self._session.runner.is_busy(Lane.BENCHMARK)
        self.run.setText("Stop" if busy else "Run")
        self.against.setEnabled(not busy and bool(self._session.state.active))
