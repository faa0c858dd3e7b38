"""Making a clear-answer bank: freeze the ticked tasks, send the candidates for review, and bring the verdicts back."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from inspector.benchmarks import bank_review as review
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.bank import SUFFIX, Bank, open_bank
from inspector.benchmarks.tasks.registry import TASKS
from inspector.gui.core.runner import Runner
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.widgets.basic import STRETCH, Notice, button, column, label, row
from inspector.gui.widgets.dialogs import TABLES, ask_where_to_save
from inspector.gui.widgets.table import Column, Table
from inspector.jobs import Job, Progress, in_background
from inspector.ledger.views import TERMS

BANKS = f"Banks (*{SUFFIX})"
INVITATION = (
    "A clear-answer bank is a frozen list of questions from many tasks, kept after a review of whether each answer is "
    "clear. Tick tasks on the left to begin; Advanced › Items takes a sample of each."
)
COLUMNS = (
    Column("Source", lambda source: source.name),
    Column("Questions", lambda source: f"{source.questions:,}", lambda source: source.questions),
)


class SourceRow(NamedTuple):
    name: str
    questions: int


class BankPage(QWidget):
    opened = Signal(object, object)  # the path of a bank to offer as a task, and the Bank

    def __init__(self, runner: Runner, ticked: Callable[[], Sequence[TaskSpec]]) -> None:
        super().__init__()
        self._runner = runner
        self._ticked = ticked
        self.bank: Bank | None = None
        self.freeze = button("1. Freeze ticked tasks…", self._freeze)
        self.export = button("2. Export candidates…", self._export, tip="A table for the reviewer")
        self.verdicts = button("3. Import verdicts…", self._import, tip="Tables with the columns id and verdict")
        self.open = button("Open a bank…", self._choose_file)
        self.notice = Notice()
        self.table = Table("Questions by source")
        self.title = label(INVITATION, wrap=True)
        self.history = label(role="muted", wrap=True)
        steps = row(self.freeze, self.export, self.verdicts, STRETCH, self.open)
        about = label(TERMS["bank"], "muted", wrap=True)
        self.setLayout(column(steps, self.notice, self.title, self.table, self.history, about, stretch=self.table))
        runner.changed.connect(self._enable)
        self._enable()

    def open_file(self, name: str) -> None:
        if name:
            self._start(_waiting(partial(open_bank, Path(name))), partial(self._show, Path(name)))

    def _choose_file(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Open a bank", "", BANKS)
        self.open_file(name)

    def _freeze(self) -> None:
        specs = [spec for spec in self._ticked() if TASKS[spec.task].kind.has_questions]
        if not specs:
            self.notice.say("Tick at least one task with questions.", "warning")
        elif path := ask_where_to_save(self, "Freeze a bank", "candidates", BANKS):
            self._start(_freeze_to(path, specs), partial(self._show, path))

    def _export(self) -> None:
        if self.bank and (path := ask_where_to_save(self, "Export candidates", "review", "CSV (*.csv)")):
            job = _waiting(partial(review.export_candidates, self.bank, path))
            self._start(job, lambda _: self.notice.say(review.EXPORTED.format(path), "success"))

    def _import(self) -> None:
        reviews = list(map(Path, QFileDialog.getOpenFileNames(self, "Verdicts", "", TABLES)[0]))
        if reviews and (path := ask_where_to_save(self, "Save the reviewed bank", "clear answers", BANKS)):
            self._apply(reviews, path)

    def _apply(self, reviews: list[Path], path: Path, blank: str | None = None) -> None:
        assert self.bank is not None
        candidates = self.bank

        def apply() -> Bank | str:
            try:
                bank = review.apply_verdicts(candidates, reviews, path.stem, blank)
            except review.NoVerdictError as error:
                return str(error)
            bank.save(path)
            return bank

        def take(outcome: Bank | str) -> None:
            if isinstance(outcome, Bank):
                self._show(path, outcome)
            elif verdict := self._ask_about_blanks(outcome):
                self._apply(reviews, path, verdict)

        self._start(_waiting(apply), take)

    def _ask_about_blanks(self, problem: str) -> str | None:
        buttons = QMessageBox.StandardButton
        answer = QMessageBox.question(
            self, "Blank verdicts", f"{problem} Keep them?", buttons.Yes | buttons.No | buttons.Cancel
        )
        return {buttons.Yes: "keep", buttons.No: "drop"}.get(answer)

    def _start(self, job: Job[object], on_done: Callable[..., None]) -> None:
        self.notice.say("")
        self._runner.submit(WorkerTask(Lane.BANK, job, "Working on the bank", on_done, on_error=self.notice.say))

    def _show(self, path: Path, bank: Bank) -> None:
        self.bank = bank
        state = "reviewed" if bank.reviewed else "not reviewed"
        self.title.setText(f"{bank.name}: {len(bank.items):,} questions, {state}. Hash {bank.hash[:16]}.")
        self.table.show_rows(COLUMNS, [SourceRow(*pair) for pair in bank.counts.items()])
        self.history.setText("\n".join(bank.history[-4:]))
        self.opened.emit(path, bank)

    def _enable(self) -> None:
        idle = not self._runner.is_busy(Lane.BANK)
        for step in self.freeze, self.open:
            step.setEnabled(idle)
        for step in self.export, self.verdicts:
            step.setEnabled(idle and self.bank is not None)


def _freeze_to(path: Path, specs: Sequence[TaskSpec]) -> Job[Bank]:
    bank = yield from review.freeze(path.stem, specs)
    bank.save(path)
    return bank


def _waiting(call: Callable[[], object]) -> Job[object]:
    return in_background(call, lambda: Progress("Working on the bank"))
