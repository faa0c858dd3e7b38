"""Every comparison with its interval, and the items that changed."""

from typing import NamedTuple

from inspector.benchmarks import wording
from inspector.benchmarks.comparisons import Difference
from inspector.gui.bench_tab.item_view import ItemView
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.widgets.basic import column, halves, label
from inspector.gui.widgets.table import Column, Table

INVITATION = (
    "Differences will appear here: German against English, an adapted model against its base,\n"
    "and the edited model against the original."
)
KINDS = ("edited", "adapted", "language")
COLUMNS = (
    Column("Model", lambda difference: difference.after.run.contestant.label),
    Column("Task", lambda difference: f"{difference.after.about.edition}: {difference.after.run.title}", stretch=True),
    Column("Against", wording.against),
    Column("Change (95% interval)", wording.change, lambda difference: difference.estimate.value),
    Column("Verdict", wording.verdict),
)


class ItemChange(NamedTuple):
    key: str
    change: float  # in bits per byte for a text; otherwise below 0 where the answer became wrong


def _identity(difference: Difference) -> tuple[str, str]:
    return difference.before.run.key, difference.after.run.key


class DifferencesPage(StoredResultsPage):
    def __init__(self, stored: StoredResults) -> None:
        super().__init__(stored, INVITATION)
        self.differences = Table("Differences", _identity)
        self.summary = label(role="muted", wrap=True)
        self.changes = Table("Items that changed", identity=lambda item: item.key)
        self.view = ItemView()
        body = halves(self.changes, self.view)
        self.differences.setMaximumHeight(185)
        self.set_content(column(self.differences, self.summary, body, stretch=body))
        self._listed: object = None
        self.differences.chosen.connect(self._list_changes)
        self.changes.chosen.connect(self._show_item)

    def refresh(self) -> bool:
        rows = [difference for panel in self.stored.panels for difference in panel.differences]
        rows.sort(key=lambda difference: difference.after.run.started, reverse=True)
        rows.sort(key=lambda difference: KINDS.index(difference.kind))
        # Until the user picks a row, the newest stays selected.
        self.differences.show_rows(COLUMNS, rows, keep=self.differences.currentIndex().row() > 0)
        return bool(rows)

    def _list_changes(self) -> None:
        difference: Difference | None = self.differences.current
        if difference is None:
            return
        changes = [ItemChange(*pair) for pair in difference.changes]
        after = difference.after
        items = dict(zip(after.columns.keys, after.items, strict=True))
        if after.about.is_text:
            first = Column("Bits/byte", lambda item: f"{item.change:+.3f}", lambda item: item.change)
            what = "The items are listed worst first." if changes else "The texts are not parallel."
        else:
            first = Column("Flipped", lambda item: "✗ now wrong" if item.change < 0 else "✓ now right")
            lost = sum(item.change < 0 for item in changes)
            what = f"{lost:,} went from right to wrong, and {len(changes) - lost:,} from wrong to right."
        self.summary.setText(f"{after.run.title}, {after.about.edition}: n = {wording.basis(difference)}. {what}")
        second = Column("Item", lambda item: items[item.key].title, stretch=True)
        keep = self._listed == _identity(difference)
        self._listed = _identity(difference)
        self.changes.show_rows((first, second), changes, keep)

    def _show_item(self) -> None:
        difference = self.differences.current
        key = self.changes.current.key if self.changes.current else None
        self.view.show_item([difference.before, difference.after] if difference else [], key)
