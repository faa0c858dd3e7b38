"""The checkpoints of training runs: add a folder of them, correct their labels, and score them all."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMenu, QMessageBox, QTableView

from inspector.formatting import counted
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.core.runner import Runner
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.widgets.basic import STRETCH, button, column, label, menu_button, row
from inspector.gui.widgets.table import Column, Table
from inspector.jobs import Progress, in_background
from inspector.ledger import checkpoints, discovery
from inspector.ledger.checkpoints import Checkpoint, last_part, parse_seed, parse_words, words
from inspector.ledger.views import TERMS

INVITATION = (
    "Add a folder of checkpoints, such as baseline/seed1/chck_10M, baseline/seed1/chck_20M, …\n"
    "Their runs, seeds and exposures are read from their names, and you can correct them here."
)
HINT = (
    "Double-click a label to correct it, or select rows and type. A recipe, a seed and a cohort belong to a whole run. "
    "Words are the exposure, such as 80M. Point at a heading for its meaning."
)


class CheckpointsPage(StoredResultsPage):
    needs_items = False
    score_requested = Signal(object)  # the checkpoints' names
    said = Signal(str)

    def __init__(self, stored: StoredResults, runner: Runner) -> None:
        menu = QMenu()
        self.add = menu_button("Add checkpoints", menu)
        self.steps = button(
            "Words per step…", self._count_steps, tip="Work exposures out from names like checkpoint-500"
        )
        self.remove = button("Remove…", self._remove, tip="Take the selected rows off the list")
        self.score = button("Score all", self._score, "primary", "Run the tasks that are ticked on the left")
        super().__init__(stored, INVITATION, row(self.add, self.steps, self.remove, STRETCH, self.score))
        menu.addAction(
            "A folder of checkpoints…", lambda: self.add_from(QFileDialog.getExistingDirectory(self, "Checkpoints"))
        )
        menu.addAction("Hub revisions…", self._add_revisions)
        self._runner = runner
        self.table = Table("Checkpoints", identity=lambda checkpoint: checkpoint.id)
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.set_content(column(self.table, label(HINT, "muted", wrap=True), stretch=self.table))
        self._shown: object = None
        self.table.selectionModel().selectionChanged.connect(self._enable)
        runner.changed.connect(self._enable)

    def refresh(self) -> bool:
        counts = Counter(
            summary.run.contestant.identity
            for summary in self.stored.summaries.values()
            if not summary.partial and not summary.run.contestant.edits
        )

        def results(checkpoint: Checkpoint) -> str:
            count = str(counts[checkpoint.identity]) if checkpoint.identity else "not opened"
            return count if checkpoint.here else f"{count}, elsewhere"

        def labelled(
            title: str, name: str, show: Callable[[Any], str], read: Callable[[str], object], tip: str = ""
        ) -> Column:
            return Column(
                title,
                lambda checkpoint: show(getattr(checkpoint, name)),
                lambda checkpoint: (getattr(checkpoint, name) is None, getattr(checkpoint, name)),
                tip=tip,
                change=lambda text: self.stored.amend(lambda: checkpoints.relabel(self._ids, **{name: read(text)})),
            )

        columns = (
            Column(
                "Checkpoint", lambda checkpoint: last_part(checkpoint.name), details=lambda checkpoint: checkpoint.name
            ),
            labelled("Run", "run", str, str, TERMS["run"]),
            labelled("Recipe", "recipe", str, str, TERMS["recipe"]),
            labelled("Seed", "seed", lambda seed: "" if seed is None else str(seed), parse_seed),
            labelled("Cohort", "cohort", str, str, TERMS["cohort"]),
            labelled("Words", "exposure", words, parse_words, TERMS["words"]),
            Column("Results", results, tip="Finished tasks. A checkpoint is tied to its results when it is opened."),
        )
        if (shown := (self.stored.checkpoints, counts)) != self._shown and not self.table.is_editing:
            self._shown = shown
            self.table.show_rows(columns, self.stored.checkpoints)
        self._enable()
        return bool(self.stored.checkpoints)

    def add_from(self, place: str) -> None:
        def add() -> list[Checkpoint]:
            return discovery.add(discovery.find(place))

        if place.strip():
            looking = partial(Progress, "Looking for checkpoints")
            job = WorkerTask(Lane.LEDGER, in_background(add, looking), looking().message, self._added)
            job.on_error = self.stored.failed.emit
            self._runner.submit(job)

    @property
    def _ids(self) -> set[int]:
        return {checkpoint.id for checkpoint in self.table.selected}

    @property
    def _chosen(self) -> list[Checkpoint]:
        """One selected row is only the cursor."""
        return self.table.selected if len(self.table.selected) > 1 else self.stored.checkpoints

    def _added(self, added: list[Checkpoint]) -> None:
        self.stored.read(force=True)
        if not added:
            self.said.emit("They are all listed.")
            return
        runs = counted(len({checkpoint.run for checkpoint in added}), "run")
        message = f"Added {counted(len(added), 'checkpoint')} of {runs}. Check their labels."
        if blank := sum(checkpoint.seed is None or checkpoint.exposure is None for checkpoint in added):
            message += f" {blank:,} lack a seed or an exposure."
        self.said.emit(message)

    def _add_revisions(self) -> None:
        question = "Such as someone/model@step1000, or someone/model@chck_*:"
        place, _ = QInputDialog.getText(self, "Hub revisions", question)
        self.add_from(place)

    def _count_steps(self) -> None:
        question = f"The words that one step trains on, for {counted(len(self._chosen), 'checkpoint')}:"
        value, accepted = QInputDialog.getDouble(self, "Words per step", question, 10_000, 1, 1e12, 1)
        if accepted:
            self.stored.amend(partial(discovery.count_steps, {checkpoint.id for checkpoint in self._chosen}, value))

    def _remove(self) -> None:
        question = f"Forget the labels of {counted(len(self._ids), 'checkpoint')}? Their files and their results stay."
        if QMessageBox.question(self, "Remove checkpoints", question) == QMessageBox.StandardButton.Yes:
            self.stored.amend(partial(checkpoints.remove, self._ids))

    def _score(self) -> None:
        self.score_requested.emit([checkpoint.name for checkpoint in self._chosen if checkpoint.here])

    def _enable(self) -> None:
        if not self.isVisible():
            return
        chosen = self._chosen
        several = len(self.table.selected) > 1
        self.score.setText(f"Score these {len(chosen):,}" if several else "Score all")
        self.score.setEnabled(
            any(checkpoint.here for checkpoint in chosen) and not self._runner.is_busy(Lane.BENCHMARK)
        )
        self.add.setEnabled(not self._runner.is_busy(Lane.LEDGER))
        for control in self.steps, self.remove:
            control.setEnabled(bool(chosen))
