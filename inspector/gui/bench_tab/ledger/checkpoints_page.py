"""The checkpoints of training runs: add a folder of them, correct their labels, and score them all."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMenu, QMessageBox, QTableView

from inspector.formatting import counted
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import Stored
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

    def __init__(self, stored: Stored, runner: Runner) -> None:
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
        finished = (
            each for each in self.stored.summaries.values() if not each.partial and not each.run.contestant.edits
        )
        counts = Counter(each.run.contestant.identity for each in finished)

        def results(each: Checkpoint) -> str:
            return (str(counts[each.identity]) if each.identity else "not opened") + ", elsewhere" * (not each.here)

        def labelled(title: str, name: str, show: Callable[[Any], str], read: Callable[[str], object]) -> Column:
            return Column(
                title,
                lambda each: show(getattr(each, name)),
                lambda each: (getattr(each, name) is None, getattr(each, name)),
                tip=TERMS.get(title.lower(), ""),
                change=lambda text: self.stored.amend(lambda: checkpoints.relabel(self._ids, **{name: read(text)})),
            )

        columns = (
            Column("Checkpoint", lambda each: last_part(each.name), details=lambda each: each.name),
            labelled("Run", "run", str, str),
            labelled("Recipe", "recipe", str, str),
            labelled("Seed", "seed", lambda seed: "" if seed is None else str(seed), parse_seed),
            labelled("Cohort", "cohort", str, str),
            labelled("Words", "exposure", words, parse_words),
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
        return {each.id for each in self.table.selected}

    @property
    def _chosen(self) -> list[Checkpoint]:
        """One selected row is only the cursor."""
        return self.table.selected if len(self.table.selected) > 1 else self.stored.checkpoints

    def _added(self, added: list[Checkpoint]) -> None:
        self.stored.read(force=True)
        blank = sum(each.seed is None or each.exposure is None for each in added)
        runs = counted(len({each.run for each in added}), "run")
        found = f"Added {counted(len(added), 'checkpoint')} of {runs}. Check their labels."
        self.said.emit(
            found + f" {blank:,} lack a seed or an exposure." * bool(blank) if added else "They are all listed."
        )

    def _add_revisions(self) -> None:
        self.add_from(
            QInputDialog.getText(self, "Hub revisions", "Such as someone/model@step1000, or someone/model@chck_*:")[0]
        )

    def _count_steps(self) -> None:
        question = f"The words that one step trains on, for {counted(len(self._chosen), 'checkpoint')}:"
        value, accepted = QInputDialog.getDouble(self, "Words per step", question, 10_000, 1, 1e12, 1)
        if accepted:
            self.stored.amend(partial(discovery.count_steps, {each.id for each in self._chosen}, value))

    def _remove(self) -> None:
        question = f"Forget the labels of {counted(len(self._ids), 'checkpoint')}? Their files and their results stay."
        if QMessageBox.question(self, "Remove checkpoints", question) == QMessageBox.StandardButton.Yes:
            self.stored.amend(partial(checkpoints.remove, self._ids))

    def _score(self) -> None:
        self.score_requested.emit([each.name for each in self._chosen if each.here])

    def _enable(self) -> None:
        if not self.isVisible():
            return
        chosen, several = self._chosen, len(self.table.selected) > 1
        self.score.setText(f"Score these {len(chosen):,}" if several else "Score all")
        self.score.setEnabled(any(each.here for each in chosen) and not self._runner.is_busy(Lane.BENCHMARK))
        self.add.setEnabled(not self._runner.is_busy(Lane.LEDGER))
        for each in self.steps, self.remove:
            each.setEnabled(bool(chosen))
