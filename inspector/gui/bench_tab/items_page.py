"""One run in detail: its scores, its items, and a histogram or its subjects."""

import math

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QComboBox, QWidget

from inspector.benchmarks import wording
from inspector.benchmarks.results import Result
from inspector.gui.bench_tab.item_view import ItemView
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import Stored
from inspector.gui.style import theme
from inspector.gui.widgets.basic import column, fill, halves, label, row
from inspector.gui.widgets.figure import remembered
from inspector.gui.widgets.plot import StaticPlot
from inspector.gui.widgets.table import Column, Table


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
        low, high = math.floor(powers.min()), math.floor(powers.max()) + 1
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
    def __init__(self, stored: Stored) -> None:
        super().__init__(stored, "Each run's items will appear here, with the model's score for every choice or token.")
        self.picker = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.picker.setAccessibleName("Run")
        self.headline, self.notes = label(role="lead", wrap=True), label(role="muted", wrap=True)
        self.items = Table("Items", identity=lambda entry: entry[0])
        self.groups = Table("Subjects", identity=lambda entry: entry[0])
        self.groups.setMaximumHeight(135)
        self.histogram, self.view = Histogram(), ItemView()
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
        if [result.run.key for result in results] != [self.picker.itemData(at) for at in range(self.picker.count())]:
            self.picker.clear()
            for each in results:
                self.picker.addItem(
                    f"{each.run.contestant.label} · {each.run.title} · {each.about.edition}", each.run.key
                )
        same_run = self.result is not None and self.result.run.key == self._wanted
        self.result = result = self.stored.results.get(self._wanted or "", results[0])
        self._wanted = result.run.key
        self.stored.open(self._wanted)
        self.picker.setCurrentIndex(self.picker.findData(result.run.key))
        self.headline.setText(
            "   ·   ".join(
                f"{wording.METRICS[name]} {wording.score(name, each)}" for name, each in result.metrics.items()
            )
        )
        self.notes.setText(
            " ".join(
                [
                    f"n = {len(result.scores):,}" + (f", chance {result.chance:.0%}." if result.chance else "."),
                    *result.notes,
                ]
            )
        )
        self.histogram.setVisible(result.about.is_text)
        if result.about.is_text:
            self.histogram.show_result(result)
        self._list_groups(result, same_run)
        return True

    def _list_groups(self, result: Result, keep: bool) -> None:
        metric = "accuracy_norm" if self.stored.normalised and "accuracy_norm" in result.metrics else "accuracy"
        groups = {} if result.about.is_text else result.by_group(metric == "accuracy_norm")
        self.groups.setVisible(len(groups) > 1)
        rows = (
            [("", result.metrics[metric], len(result.scores)), *((name, *each) for name, each in groups.items())]
            if groups
            else []
        )
        columns = (
            Column(
                "Paradigm" if result.about.kind == "pairs" else "Subject",
                lambda entry: entry[0].replace("_", " ") or "All",
                stretch=True,
            ),
            Column(
                wording.METRICS[metric], lambda entry: wording.score(metric, entry[1]), lambda entry: entry[1].value
            ),
            Column("n", lambda entry: f"{entry[2]:,}", lambda entry: entry[2]),
        )
        self.groups.show_rows(columns, rows, keep)  # which lists the items

    def _list_items(self) -> None:
        assert self.result is not None
        result, group = self.result, (self.groups.current or ("",))[0]
        items, scored = result.items, result.columns
        if result.about.is_text:
            values = scored.perplexities
            order = np.argsort(-values).tolist()
            first = Column(
                "Perplexity",
                lambda entry: wording.number("perplexity", values[entry[1]]),
                lambda entry: values[entry[1]],
            )
        else:
            hits = scored.hits(self.stored.normalised and result.about.kind == "questions")
            order = [at for at, item in enumerate(items) if group in ("", item.group)]
            first = Column("Right", lambda entry: "✓" if hits[entry[1]] else "✗")
        second = Column(
            "Most surprising first" if result.about.is_text else "Item",
            lambda entry: items[entry[1]].title,
            stretch=True,
        )
        keep, self._listed = self._listed == (result.run.key, group), (result.run.key, group)
        self.items.show_rows((first, second), [(scored.keys[at], at) for at in order], keep)

    def _show_item(self) -> None:
        self.view.show_item([self.result] if self.result else [], (self.items.current or (None,))[0])
