"""Editors on CounterFact and zsRE: their scores beside the paper's, and each record's outcome."""

import math

from PySide6.QtWidgets import QComboBox

from inspector.benchmarks.editors.results import EditingResult, RecordOutcome
from inspector.benchmarks.editors.table import METRICS, EditorTable, Line, editor_tables
from inspector.formatting import percent, signed_percent
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import StoredResults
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
    texts = [f"\n{' '.join(text.split())}" for text in outcome.texts[:2]]
    return "\n".join(filter(None, [outcome.problem, *lines, *texts]))


def _editor(line: Line) -> str:
    return f"{line.name}\nn = {line.count}" if line.count else f"{line.name}\n"


def _record_columns(result: EditingResult) -> list[Column]:
    def rate(name: str, kind: str) -> Column:
        def text(outcome: RecordOutcome) -> str:
            before = outcome.success(kind, before=True)
            after = outcome.success(kind)
            return "" if math.isnan(after) else f"{100 * before:.0f} → {100 * after:.0f}"

        return Column(
            METRICS[name][0], text, lambda outcome: outcome.success(kind) - outcome.success(kind, before=True)
        )

    return [
        Column("Record", lambda outcome: f"{outcome.prompt} → {outcome.target}", stretch=True, details=_details),
        *(rate(name, kind) for name, kind in result.rates.items()),
        Column(
            "Perplexity",
            lambda outcome: "" if outcome.perplexity_change is None else signed_percent(outcome.perplexity_change),
            lambda outcome: outcome.perplexity_change or 0,
        ),
    ]


class EditorsPage(StoredResultsPage):
    def __init__(self, stored: StoredResults) -> None:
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
        self._tables: list[EditorTable] = []
        self._wanted: str | None = None  # a run in the table to show; by default the newest
        self.picker.activated.connect(lambda at: self.show_run(self._tables[at].lines[0].result.run.key))
        self.scores.chosen.connect(self._list_records)

    def show_run(self, key: str | None) -> None:
        self._wanted = key
        self.update_page()

    def refresh(self) -> bool:
        self._tables = editor_tables(self.stored.editing.values())
        if not self._tables:
            return False
        titles = [table.title for table in self._tables]
        if titles != [self.picker.itemText(index) for index in range(self.picker.count())]:
            self.picker.clear()
            self.picker.addItems(titles)
        self.picker.setCurrentIndex(self._wanted_index())
        table = self._tables[self.picker.currentIndex()]
        self.scores.show_rows([Column("Editor", _editor), *map(_score_column, table.metrics)], table.lines)
        self.notes.setText(" ".join([FOOTNOTE, *table.notes]))
        return True

    def _wanted_index(self) -> int:
        for index, table in enumerate(self._tables):
            if any(line.result.run.key == self._wanted for line in table.lines):
                return index
        return 0

    def _list_records(self) -> None:
        line: Line | None = self.scores.current
        if line:
            self.records.show_rows(_record_columns(line.result), line.result.scores)
