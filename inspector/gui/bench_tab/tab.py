"""The Benchmark tab: choose tasks and models on the left, and read the results on the right."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QTabWidget, QWidget

from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.runs import Run
from inspector.benchmarks.spec import TaskSpec
from inspector.engine.requests.benchmarks import BenchQueueRequest, QueuedModel
from inspector.errors import InspectorError
from inspector.gui.bench_tab.chart import ChartPage
from inspector.gui.bench_tab.differences_page import DifferencesPage
from inspector.gui.bench_tab.editor_picker import EditorPicker, makes_edits
from inspector.gui.bench_tab.editors_page import EditorsPage
from inspector.gui.bench_tab.items_page import ItemsPage
from inspector.gui.bench_tab.ledger.bank_page import BankPage
from inspector.gui.bench_tab.ledger.checkpoints_page import CheckpointsPage
from inspector.gui.bench_tab.ledger.ledger_page import LedgerPage
from inspector.gui.bench_tab.model_picker import ModelPicker
from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.bench_tab.runs_page import RunsPage
from inspector.gui.bench_tab.settings import BenchSettingsPanel
from inspector.gui.bench_tab.task_picker import TaskPicker
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.widgets.basic import STRETCH, Advanced, Notice, button, column, control, fill, narrow, row, scrolling
from inspector.gui.widgets.editor_picker import ticked
from inspector.gui.widgets.editor_settings import ChangedSettings

MAX_PROBLEMS = 4
STOPPED = "Stopped. What was scored is kept as a fair sample, and running it again goes on from there."


class BenchTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        stored = StoredResults(session.runner, self)
        self.stored = stored
        self.tasks = TaskPicker(session.form)
        self.models = ModelPicker(session, stored)
        self.settings = BenchSettingsPanel(session)
        self.editors = EditorPicker(session)
        self.changed_settings = ChangedSettings(session, self._editors_in_use)
        self.editing = EditorsPage(stored)
        self.run = button("Run", self._run_or_stop, "primary")
        self.against = button(
            "Original against edited", self.measure_edits, tip="Run the ticked tasks with and without the edits"
        )
        self.notice = Notice()
        self.chart = ChartPage(stored)
        self.items = ItemsPage(stored)
        self.differences = DifferencesPage(stored)
        self.runs = RunsPage(stored, session.runner)
        self.ledger = LedgerPage(stored, session.form)
        self.checkpoints = CheckpointsPage(stored, session.runner)
        self.bank = BankPage(session.runner, lambda: self._specs() or [])
        self.normalised = QCheckBox("Length-normalised")
        self.normalised.setToolTip("Divide each choice's log-likelihood by its length in characters")
        self.pages = QTabWidget()
        self.pages.setObjectName("pages")
        self._problems: list[str] = []
        self._arrange()
        self._connect()
        self._offer_editors()
        self._enable()

    def _connect(self) -> None:
        session = self._session
        self.normalised.toggled.connect(self.stored.set_normalised)
        session.form.bind("bench.normalised", self.normalised)
        session.cleared.connect(self._forget_problems)
        for page in self.chart, self.runs, self.ledger:
            page.chosen.connect(self._show_items)
        self.checkpoints.score_requested.connect(self._score_checkpoints)
        self.bank.opened.connect(self.tasks.add_bank)
        self.tasks.failed.connect(self.notice.say)
        self.pages.currentChanged.connect(self._turn_page)
        self.runs.resume_requested.connect(self._resume)
        for signal in self.runs.said, self.checkpoints.said:
            signal.connect(lambda message: self.notice.say(message, "success"))
        self.stored.failed.connect(self.notice.say)
        session.runner.changed.connect(self._enable)
        self.tasks.changed.connect(self._offer_editors)
        self.editors.picked.connect(self.settings.editor.show_editor)

    def _arrange(self) -> None:
        pages = {
            "Chart": self.chart,
            "Items": self.items,
            "Differences": self.differences,
            "Editors": self.editing,
            "Ledger": self.ledger,
            "Checkpoints": self.checkpoints,
            "Bank": self.bank,
            "History": self.runs,
        }
        for name, page in pages.items():
            self.pages.addTab(page, name)
        self.pages.setCornerWidget(self.normalised)
        advanced = Advanced(self.settings)
        choices = column(
            self.tasks,
            self.editors,
            self.models,
            row(advanced, STRETCH),
            self.settings,
            self.changed_settings,
            stretch=self.tasks,
        )
        area = scrolling(fill(QWidget(), choices))
        # On a small screen the settings open out of sight, so go to them once they are laid out.
        advanced.clicked.connect(
            lambda: QTimer.singleShot(0, area, lambda: area.verticalScrollBar().setValue(advanced.y()))
        )
        left = fill(QWidget(), column(area, row(self.run, self.against, stretch=self.run), stretch=area))
        control(narrow(left, 280))
        right = column(self.notice, self.pages, stretch=self.pages)
        fill(self, row(left, 8, right, stretch=right), margin=14)

    def showEvent(self, event: QShowEvent) -> None:
        self.stored.read()

    def measure_edits(self) -> None:
        chosen = self._specs(with_editors=False)
        if chosen is None:
            return
        self.notice.say("" if chosen else "Tick a task of perplexity or accuracy.", "warning")
        if chosen and self.against.isEnabled():
            self.pages.setCurrentWidget(self.differences)
            self._start([QueuedModel(variants=((), self._session.state.active))], chosen)

    def score(self, specs: Sequence[TaskSpec]) -> None:
        """The open model."""
        self._start([QueuedModel()], specs)

    def _specs(self, with_editors: bool = True) -> list[TaskSpec] | None:
        """The ticked tasks. None if a setting cannot be used, which is then said."""
        chosen = [spec for spec in self.tasks.specs if with_editors or not makes_edits(spec)]
        try:
            tasks = dict.fromkeys(map(self.settings.applied_to, chosen))
            return [spec for task in tasks for spec in self.editors.applied_to(task)]
        except InspectorError as error:
            self.notice.say(str(error))
            return None

    def _editors_in_use(self) -> list[str]:
        return ticked(self.editors.methods) if any(map(makes_edits, self.tasks.specs)) else []

    def _offer_editors(self) -> None:
        for part in self.editors, self.settings.editor:
            part.setVisible(any(map(makes_edits, self.tasks.specs)))

    def _run_or_stop(self) -> None:
        if self._session.runner.is_busy(Lane.BENCHMARK):
            self._session.runner.cancel(Lane.BENCHMARK)
            return
        specs = self._specs()
        if specs is None:
            return
        if not self.models.names:
            self.notice.say("Tick at least one model.", "warning")
        elif not specs:
            self.notice.say(f"Tick at least one {'editor' if self.tasks.specs else 'task'}.", "warning")
        else:
            if any(map(makes_edits, specs)):
                self.pages.setCurrentWidget(self.editing)
            elif self.pages.currentWidget() is self.editing:
                self.pages.setCurrentWidget(self.chart)
            self._start(map(self._queued, self.models.names), specs)

    def _is_open(self, name: str) -> bool:
        """And stays so, since no other model is on its way."""
        return self._session.is_ready and self._session.weights.model == name

    def _queued(self, name: str | None) -> QueuedModel:
        """None is the open model with its live edits. A name is a model without edits, which is not opened twice."""
        return QueuedModel(variants=((),)) if name and self._is_open(name) else QueuedModel(name)

    def _score_checkpoints(self, names: list[str]) -> None:
        if specs := self._specs():
            self.pages.setCurrentWidget(self.ledger)
            self._start(map(QueuedModel, names), specs)  # each afresh, since its folder may have been written to
        elif specs is not None:
            self.notice.say("Tick at least one task.", "warning")

    def _resume(self, run: Run) -> None:
        scored = run.contestant
        in_stack = {edit.digest for edit in self._session.state.edits}
        if not scored.edits:
            self._start([self._queued(scored.name)], [run.selection])
        elif scored.identity == self._session.weights.identity and in_stack.issuperset(scored.edit_digests):
            self._start([QueuedModel(variants=(scored.edit_digests,))], [run.selection])
        else:
            self.notice.say(f"To resume this run, open {scored.name} and restore its edits in the Edit tab.")

    def _turn_page(self) -> None:
        self.normalised.setEnabled(self.pages.currentWidget() in (self.chart, self.items, self.differences))
        if not self._problems:
            self.notice.say("")

    def _forget_problems(self) -> None:
        self._problems = []
        self.notice.say("")

    def _start(self, models: Iterable[QueuedModel], specs: Sequence[TaskSpec]) -> None:
        self._forget_problems()
        self.items.show_run(None)
        self.editing.show_run(None)
        task = WorkerTask(
            Lane.BENCHMARK,
            BenchQueueRequest(models=tuple(models), specs=tuple(specs), device=self._session.device),
            "Benchmarking",
            on_partial=self._take_result,
            on_error=self._take_problem,
            on_cancelled=lambda: self.notice.say(f"{self._listed_problems}\n{STOPPED}".strip(), "warning"),
            on_warning=self._take_problem,
        )
        self._session.runner.submit(task)

    @property
    def _listed_problems(self) -> str:
        lines = self._problems[:MAX_PROBLEMS]
        if more := len(self._problems) - len(lines):
            lines.append(f"And {more:,} more.")
        return "\n".join(lines)

    def _take_result(self, partial: object) -> None:
        if isinstance(partial, AnyResult):
            self.stored.put(partial)

    def _take_problem(self, problem: str) -> None:
        if problem not in self._problems:
            self._problems.append(problem)
            self.notice.say(self._listed_problems)

    def _show_items(self, key: str) -> None:
        if key not in self.stored.summaries:
            return
        page = self.editing if self.stored.summaries[key].about.kind.makes_edits else self.items
        page.show_run(key)
        self.pages.setCurrentWidget(page)

    def _enable(self) -> None:
        busy = self._session.runner.is_busy(Lane.BENCHMARK)
        self.run.setText("Stop" if busy else "Run")
        self.against.setEnabled(not busy and bool(self._session.state.active))
