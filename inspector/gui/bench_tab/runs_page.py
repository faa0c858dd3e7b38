"""Every stored run, with where it came from, and what can be done with it."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QMessageBox

from inspector.benchmarks import edit_table, wording
from inspector.benchmarks.edit_results import AnyResult
from inspector.benchmarks.export import export
from inspector.benchmarks.results import Result
from inspector.gui.bench_tab.ledger import Ledger
from inspector.gui.bench_tab.page import Page
from inspector.gui.runner import Runner
from inspector.gui.widgets.basic import STRETCH, button, column, label, menu_button, row
from inspector.gui.widgets.dialogs import ask_where_to_save
from inspector.gui.widgets.table import Column, Table
from inspector.gui.worker import Lane, Task


def _headline(result: AnyResult) -> str:
    for name, estimate in result.metrics.items():
        if isinstance(result, Result):
            return wording.score(name, estimate)
        return f"{edit_table.METRICS[name][0]} {edit_table.number(name, estimate.value)}"
    return ""


COLUMNS = (
    Column("Model", lambda each: each.run.contestant.label),
    Column("Task", lambda each: each.run.title, stretch=True),
    Column("Data", lambda each: each.about.edition),
    Column("Result", _headline, lambda each: next((estimate.value for estimate in each.metrics.values()), 0)),
    Column("Chance", lambda each: f"{each.chance:.0%}" if isinstance(each, Result) and each.chance else ""),
    Column("n", wording.count, lambda each: len(each.scores)),
)


class RunsPage(Page):
    chosen = Signal(object)
    resume_requested = Signal(object)
    exported = Signal(str)

    def __init__(self, ledger: Ledger, runner: Runner) -> None:
        super().__init__(ledger, "Every run is kept, item by item, and will be listed here.")
        self._runner = runner
        self.table = Table("Runs", identity=lambda result: result.run.key)
        self.evidence = label(role="muted", wrap=True)
        self.resume = button("Resume", lambda: self.resume_requested.emit(self.table.current))
        self.delete = button("Delete…", self._delete)
        self.exports = QMenu(self)
        self.exports.addAction("This run's items…", partial(self._export, True))
        self.exports.addAction("All runs…", partial(self._export, False))
        self.export = menu_button("Export", self.exports)
        items = button("Show items", lambda: self.chosen.emit(self.table.current))
        buttons = row(items, self.resume, self.export, STRETCH, self.delete)
        self.set_content(column(self.table, self.evidence, buttons, stretch=self.table))
        self.table.doubleClicked.connect(items.click)
        self.table.chosen.connect(self._describe)
        runner.changed.connect(self._enable)

    def refresh(self) -> bool:
        self.table.show_rows(
            COLUMNS, sorted(self.ledger.runs.values(), key=lambda each: each.run.started, reverse=True)
        )
        return bool(self.ledger.runs)

    def _describe(self) -> None:
        self._enable()
        if result := self.table.current:
            run, versions = result.run, ", ".join(f"{name} {value}" for name, value in result.run.environment.items())
            self.evidence.setText(
                f"Weights {run.contestant.identity[:8]} in {run.contestant.precision}, "
                f"data {run.data_digest[:8]}, seed {run.selection.seed}; {versions}. "
                + " ".join([*(f"Edit: {edit}." for edit in run.contestant.edits[-3:]), *result.notes])
            )

    def _enable(self) -> None:
        idle = self.table.current is not None and not self._runner.is_busy(Lane.BENCHMARK)
        self.resume.setEnabled(idle and self.table.current.partial)
        self.delete.setEnabled(idle)

    def _delete(self) -> None:
        result = self.table.current
        answer = QMessageBox.question(
            self, "Delete run", f"Delete this run and its {len(result.scores):,} scores for good?"
        )
        if answer == QMessageBox.StandardButton.Yes:
            self.ledger.delete(result)

    def _export(self, items: bool) -> None:
        results = [self.table.current] if items else list(self.table.rows)
        differences = [each for panel in self.ledger.panels for each in panel.differences if each.after in results]
        if path := ask_where_to_save(self, "Export results", "results", "CSV (*.csv);;JSON (*.json)"):
            done = partial(self.exported.emit, f"Exported to {path}.")
            self._runner.submit(
                Task(
                    Lane.COMMAND,
                    lambda _: export(path, results, items, differences),
                    on_done=lambda _: done(),
                    on_error=self.ledger.failed.emit,
                )
            )
