"""Every stored result, with where it came from, and what can be done with it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QMenu, QMessageBox, QTableView

from inspector.benchmarks import wording
from inspector.benchmarks.comparisons import panels
from inspector.benchmarks.editors import table
from inspector.benchmarks.export import export
from inspector.benchmarks.results import Result
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.store.summaries import RunSummary
from inspector.formatting import counted
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.core.runner import Runner
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.widgets.basic import STRETCH, button, column, label, menu_button, row
from inspector.gui.widgets.dialogs import ask_where_to_save
from inspector.gui.widgets.table import Column, Table
from inspector.jobs import Job, Progress
from inspector.ledger import archive

LEDGERS = f"Ledgers (*{archive.SUFFIX})"
MAX_EDITS_NAMED = 3


def _headline(summary: RunSummary) -> str:
    for name, estimate in summary.metrics.items():
        if not summary.about.kind.makes_edits:
            return wording.score(name, estimate)
        return f"{table.METRICS[name][0]} {table.number(name, estimate.value)}"
    return ""


def _export(path: Path, summaries: Sequence[RunSummary], items: bool, normalised: bool) -> Job[str]:
    store = Store()
    results = []
    for number, summary in enumerate(summaries):
        yield Progress("Reading stored results", number / len(summaries))
        results.append(store.result(summary.run))
    found = list(filter(None, results))
    charts = panels((result for result in found if isinstance(result, Result)), store.adaptations(), normalised)
    export(path, found, items, [difference for panel in charts for difference in panel.differences])
    return f"Exported to {path}."


def _import(paths: Sequence[Path]) -> Job[str]:
    messages = []
    for path in paths:
        messages.append((yield from archive.import_ledger(path)))
    return "\n".join(messages)


def _evidence(summary: RunSummary) -> str:
    run = summary.run
    versions = ", ".join(f"{name} {value}" for name, value in run.environment.items())
    sentences = [
        f"Weights {run.contestant.identity[:8]} in {run.contestant.precision},",
        f"data {run.data_digest[:8]}, seed {run.selection.seed}; {versions}.",
        *(f"Edit: {edit}." for edit in run.contestant.edits[-MAX_EDITS_NAMED:]),
        *summary.notes,
    ]
    return " ".join(sentences)


def _first_metric(summary: RunSummary) -> float:
    return next((estimate.value for estimate in summary.metrics.values()), 0)


COLUMNS = (
    Column("Model", lambda summary: summary.run.contestant.label),
    Column("Task", lambda summary: summary.run.title, stretch=True),
    Column("Data", lambda summary: summary.about.edition),
    Column("Result", _headline, _first_metric),
    Column("Chance", lambda summary: f"{summary.chance:.0%}" if summary.chance else ""),
    Column("n", wording.count, lambda summary: summary.done),
)


class RunsPage(StoredResultsPage):
    needs_items = False
    chosen = Signal(str)  # a run's key
    resume_requested = Signal(object)  # a Run
    said = Signal(str)

    def __init__(self, stored: StoredResults, runner: Runner) -> None:
        self.items = button("Show items", lambda: self.chosen.emit(self.table.current.run.key))
        self.resume = button("Resume", lambda: self.resume_requested.emit(self.table.current.run))
        self.delete = button("Delete…", self._delete, tip="Delete the selected results")
        self.exports = QMenu()
        self.export = menu_button("Export", self.exports)
        self.merge = button("Import a ledger…", self._choose_ledgers, tip="Merge results from another computer")
        buttons = row(self.items, self.resume, self.delete, STRETCH, self.merge, self.export)
        super().__init__(stored, "Every result is kept, item by item, and will be listed here.", buttons)
        self.exports.addAction("This result's items…", partial(self._export, True))
        self.exports.addAction("All results, as a table…", partial(self._export, False))
        self.exports.addAction("The whole ledger, for another computer…", self._export_ledger)
        self._runner = runner
        self.table = Table("Results", identity=lambda summary: summary.run.key)
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.evidence = label(role="muted", wrap=True)
        self.set_content(column(self.table, self.evidence, stretch=self.table))
        self.table.doubleClicked.connect(self.items.click)
        self.table.chosen.connect(self._describe)
        self.table.selectionModel().selectionChanged.connect(self._enable)
        runner.changed.connect(self._enable)

    def refresh(self) -> bool:
        summaries = sorted(self.stored.summaries.values(), key=lambda summary: summary.run.started, reverse=True)
        self.table.show_rows(COLUMNS, summaries)
        return bool(summaries)

    def import_ledgers(self, paths: Sequence[Path]) -> None:
        self._start(partial(_import, paths))

    def _describe(self) -> None:
        self._enable()
        if summary := self.table.current:
            self.evidence.setText(_evidence(summary))

    def _enable(self) -> None:
        chosen = self.table.current is not None
        moving = self._runner.is_busy(Lane.LEDGER)
        idle = chosen and not moving and not self._runner.is_busy(Lane.BENCHMARK)
        self.items.setEnabled(chosen)
        self.export.setEnabled(chosen and not moving)
        self.merge.setEnabled(not moving)
        self.resume.setEnabled(idle and self.table.current.partial)
        self.delete.setEnabled(idle and bool(self.table.selected))

    def _delete(self) -> None:
        summaries = self.table.selected
        scores = counted(sum(summary.done for summary in summaries), "score")
        question = f"Delete {counted(len(summaries), 'result')} with {scores} for good?"
        if QMessageBox.question(self, "Delete results", question) == QMessageBox.StandardButton.Yes:
            self.stored.delete([summary.run for summary in summaries])

    def _export(self, items: bool) -> None:
        summaries = [self.table.current] if items else list(self.table.rows)
        if path := ask_where_to_save(self, "Export results", "results", "CSV (*.csv);;JSON (*.json)"):
            self._start(partial(_export, path, summaries, items, self.stored.normalised))

    def _export_ledger(self) -> None:
        if path := ask_where_to_save(self, "Export the ledger", "results", LEDGERS):
            self._start(partial(archive.export_ledger, path))

    def _choose_ledgers(self) -> None:
        if names := QFileDialog.getOpenFileNames(self, "Import ledgers", "", LEDGERS)[0]:
            self.import_ledgers(list(map(Path, names)))

    def _start(self, job: Callable[[], Job[str]]) -> None:
        def end(say: Callable[[str], None], message: str) -> None:
            self.stored.read()
            say(message)

        task = WorkerTask(Lane.LEDGER, job, "Starting", partial(end, self.said.emit))
        task.on_error = partial(end, self.stored.failed.emit)
        task.on_cancelled = self.stored.read
        self._runner.submit(task)
