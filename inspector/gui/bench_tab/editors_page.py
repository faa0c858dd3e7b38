"""Editors on CounterFact and zsRE: their scores beside the paper's, and each record's outcome."""

import math

from PySide6.QtWidgets import QComboBox

from inspector.benchmarks.editors.results import EditingResult, RecordOutcome
from inspector.benchmarks.editors.table import METRICS, EditorTable, Line, editor_tables
from inspector.formatting import percent, signed_percent
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import Stored
from inspector.gui.widgets.basic import column, label
from inspector.gui.widgets.table import Column, Table

INVITATION = (
    "Tick CounterFact or zsRE on the left, choose editors, and click Run.\n"
    "Their scores will appear here, beside the unedited model's and the paper's."
)
FOOTNOTE = "Scores are × 100, above their 95% intervals. Point at a heading for its meaning."


def _score_column(metric: str) -> Column:
    return Column(
        METRICS[metric][0],
        lambda line: f"{line.value(metric)}\n{line.interval(metric)}",
        lambda line: line.metrics[metric].value if metric in line.metrics else -math.inf,
        tip=METRICS[metric][1],
    )


def _details(outcome: RecordOutcome) -> str:
    lines = [
        f"{'✓' if new.success == 1 else '✗'} {new.prompt} → {new.answer}: "
        f"{percent(math.exp(old.wanted))} before, {percent(math.exp(new.wanted))} after"
        for old, new in zip(outcome.before, outcome.after, strict=True)
    ]
    return "\n".join(
        filter(None, [outcome.problem, *lines, *(f"\n{' '.join(text.split())}" for text in outcome.texts[:2])])
    )


def _record_columns(result: EditingResult) -> list[Column]:
    def rate(name: str, kind: str) -> Column:
        def text(outcome: RecordOutcome) -> str:
            before, after = outcome.success(kind, before=True), outcome.success(kind)
            return "" if math.isnan(after) else f"{100 * before:.0f} → {100 * after:.0f}"

        return Column(METRICS[name][0], text, lambda each: each.success(kind) - each.success(kind, before=True))

    return [
        Column("Record", lambda each: f"{each.prompt} → {each.target}", stretch=True, details=_details),
        *(rate(name, kind) for name, kind in result.rates.items()),
        Column(
            "Perplexity",
            lambda each: "" if each.perplexity_change is None else signed_percent(each.perplexity_change),
            lambda each: each.perplexity_change or 0,
        ),
    ]


class EditorsPage(StoredResultsPage):
    def __init__(self, stored: Stored) -> None:
        super().__init__(stored, INVITATION)
        self.picker = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.picker.setAccessibleName("Model and records")
        self.scores = Table("Scores", identity=lambda line: (line.result.run.key, line.kind), lines=2)
        self.scores.setWordWrap(True)
        self.records = Table("Records", identity=lambda outcome: outcome.position)
        self.notes = label(role="muted", wrap=True)
        layout = column(self.picker, self.scores, self.notes, self.records)
        layout.setStretchFactor(self.scores, 2)
        layout.setStretchFactor(self.records, 1)
        self.set_content(layout)
        self.board: EditorTable | None = None
        self._boards: list[EditorTable] = []
        self._wanted: str | None = None  # a run on the board to show; by default the newest
        self.picker.activated.connect(lambda at: self.show_run(self._boards[at].lines[0].result.run.key))
        self.scores.chosen.connect(self._list_records)

    def show_run(self, key: str | None) -> None:
        self._wanted = key
        self.update_page()

    def refresh(self) -> bool:
        self._boards = found = editor_tables(self.stored.editing.values())
        if not found:
            return False
        at = next(
            (at for at, each in enumerate(found) if any(line.result.run.key == self._wanted for line in each.lines)), 0
        )
        if [each.title for each in found] != [self.picker.itemText(index) for index in range(self.picker.count())]:
            self.picker.clear()
            self.picker.addItems([each.title for each in found])
        self.picker.setCurrentIndex(at)
        self.board = board = found[at]
        columns = [Column("Editor", lambda line: f"{line.name}\n{f'n = {line.count}' * bool(line.count)}")]
        self.scores.show_rows([*columns, *map(_score_column, board.metrics)], board.lines)
        self.notes.setText(" ".join([FOOTNOTE, *board.notes]))
        return True

    def _list_records(self) -> None:
        line: Line | None = self.scores.current
        if line:
            self.records.show_rows(_record_columns(line.result), line.result.scores)
