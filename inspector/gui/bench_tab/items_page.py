"""One run in detail: its scores, its items, and a histogram or its subjects."""

import math
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QComboBox, QWidget

from inspector.benchmarks import wording
from inspector.benchmarks.results import Result
from inspector.gui.bench_tab.item_view import ItemView
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.style import theme
from inspector.gui.widgets.basic import column, fill, halves, label, offer, row
from inspector.gui.widgets.figure import remembered
from inspector.gui.widgets.plot import StaticPlot
from inspector.gui.widgets.table import Column, Table
from inspector.stats import Estimate


class GroupRow(NamedTuple):
    name: str  # empty for all items
    accuracy: Estimate
    size: int


class ItemRow(NamedTuple):
    key: str
    place: int  # among the result's scores


def _title(result: Result) -> str:
    return f"{result.run.contestant.label} · {result.run.title} · {result.about.edition}"


def _headline(result: Result) -> str:
    scores = (f"{wording.METRICS[name]} {wording.score(name, estimate)}" for name, estimate in result.metrics.items())
    return "   ·   ".join(scores)


def _notes(result: Result) -> str:
    count = f"n = {len(result.scores):,}"
    if result.chance:
        count += f", chance {result.chance:.0%}"
    return " ".join([f"{count}.", *result.notes])


class Histogram(StaticPlot):
    """Perplexities on a logarithmic axis, with a line at their median."""

    def __init__(self) -> None:
        super().__init__("Histogram of perplexities")
        self.setFixedHeight(125)
        self.getAxis("bottom").setLabel("perplexity; the line is the median")
        self.getAxis("left").setLabel("items")

    @remembered
    def show_result(self, result: Result) -> None:
        self.clear()
        powers = np.log10(result.columns.perplexities)
        low = math.floor(powers.min())
        high = math.floor(powers.max()) + 1
        counts, edges = np.histogram(powers, bins=32, range=(low, high))
        self.records = [
            {"perplexity from": 10**start, "to": 10**end, "items": int(count)}
            for start, end, count in zip(edges.tolist(), edges[1:].tolist(), counts, strict=False)
        ]
        looks = {"brush": theme.now.accent_soft, "pen": theme.now.surface}
        self.bars = pg.BarGraphItem(x0=edges[:-1], x1=edges[1:], height=counts, **looks)
        self.addItem(self.bars)
        self.addItem(pg.InfiniteLine(math.log10(np.median(result.columns.perplexities)), pen=theme.now.text))
        powers_shown = range(low, high + 1, math.ceil((high - low) / 5))
        self.getAxis("bottom").setTicks(
            [[(power, f"{10**power:,}" if power < 6 else f"1e{power}") for power in powers_shown]]
        )
        self.getAxis("left").setTicks([[(0, "0"), (counts.max(), f"{counts.max():,}")]])
        self.setRange(xRange=(low, high), yRange=(0, counts.max() * 1.1), padding=0.07)


class ItemsPage(StoredResultsPage):
    def __init__(self, stored: StoredResults) -> None:
        super().__init__(stored, "Each run's items will appear here, with the model's score for every choice or token.")
        self.picker = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.picker.setAccessibleName("Run")
        self.headline = label(role="lead", wrap=True)
        self.notes = label(role="muted", wrap=True)
        self.items = Table("Items", identity=lambda item: item.key)
        self.groups = Table("Subjects", identity=lambda group: group.name)
        self.groups.setMaximumHeight(135)
        self.histogram = Histogram()
        self.view = ItemView()
        self.histogram.hide()  # it and the subjects never show together
        left = fill(QWidget(), column(self.histogram, self.groups, self.items, stretch=self.items))
        body = halves(left, self.view)
        self.set_content(column(row(self.picker), self.headline, self.notes, body, stretch=body))
        self.result: Result | None = None
        self._wanted: str | None = None  # the run to show; by default the newest
        self.picker.activated.connect(lambda: self.show_run(self.picker.currentData()))
        self.groups.chosen.connect(self._list_items)
        self.items.chosen.connect(self._show_item)
        self._listed: object = None

    def show_run(self, key: str | None) -> None:
        self._wanted = key
        self.stored.open(key)
        self.update_page()

    def refresh(self) -> bool:
        results = sorted(self.stored.results.values(), key=lambda result: result.run.started, reverse=True)
        if not results or (self._wanted in self.stored.summaries and self._wanted not in self.stored.runs):
            return False
        offer(self.picker, {result.run.key: _title(result) for result in results})
        same_run = self.result is not None and self.result.run.key == self._wanted
        result = self.stored.results.get(self._wanted or "", results[0])
        self.result = result
        self._wanted = result.run.key
        self.stored.open(self._wanted)
        self.picker.setCurrentIndex(self.picker.findData(result.run.key))
        self.headline.setText(_headline(result))
        self.notes.setText(_notes(result))
        self.histogram.setVisible(result.about.is_text)
        if result.about.is_text:
            self.histogram.show_result(result)
        self._list_groups(result, same_run)
        return True

    def _list_groups(self, result: Result, keep: bool) -> None:
        metric = "accuracy_norm" if self.stored.normalised and "accuracy_norm" in result.metrics else "accuracy"
        groups = {} if result.about.is_text else result.by_group(metric == "accuracy_norm")
        self.groups.setVisible(len(groups) > 1)
        rows = [GroupRow(name, *figures) for name, figures in groups.items()]
        if rows:
            rows.insert(0, GroupRow("", result.metrics[metric], len(result.scores)))
        heading = "Paradigm" if result.about.kind.has_paradigms else "Subject"
        columns = (
            Column(heading, lambda group: group.name.replace("_", " ") or "All", stretch=True),
            Column(
                wording.METRICS[metric],
                lambda group: wording.score(metric, group.accuracy),
                lambda group: group.accuracy.value,
            ),
            Column("n", lambda group: f"{group.size:,}", lambda group: group.size),
        )
        self.groups.show_rows(columns, rows, keep)  # which lists the items

    def _list_items(self) -> None:
        assert self.result is not None
        result = self.result
        group = self.groups.current.name if self.groups.current else ""
        items = result.items
        if result.about.is_text:
            values = result.columns.perplexities
            order = np.argsort(-values).tolist()
            first = Column(
                "Perplexity",
                lambda item: wording.number("perplexity", values[item.place]),
                lambda item: values[item.place],
            )
            heading = "Most surprising first"
        else:
            hits = result.columns.hits(self.stored.normalised and result.about.kind.has_normalised)
            order = [at for at, item in enumerate(items) if group in ("", item.group)]
            first = Column("Right", lambda item: "✓" if hits[item.place] else "✗")
            heading = "Item"
        second = Column(heading, lambda item: items[item.place].title, stretch=True)
        keep = self._listed == (result.run.key, group)
        self._listed = result.run.key, group
        keys = result.columns.keys
        self.items.show_rows((first, second), [ItemRow(keys[at], at) for at in order], keep)

    def _show_item(self) -> None:
        item = self.items.current
        self.view.show_item([self.result] if self.result else [], item.key if item else None)
