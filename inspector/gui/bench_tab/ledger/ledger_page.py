"""One cohort by one measure: scores, curves, peaks and means. Every figure opens its evidence."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QModelIndex, Signal
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QComboBox, QMenu, QStackedWidget, QTextBrowser, QWidget

from inspector.gui.bench_tab.ledger.curves import Curves
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.core.binding import Form
from inspector.gui.style import theme
from inspector.gui.widgets.basic import (
    STRETCH,
    Notice,
    Switch,
    button,
    column,
    fill,
    label,
    menu_button,
    offer,
    row,
    without_mnemonics,
)
from inspector.gui.widgets.markup import Html, html
from inspector.gui.widgets.table import Column, Table
from inspector.ledger import views
from inspector.ledger.evidence import Section, evidence
from inspector.ledger.measures import Measure, title_of
from inspector.ledger.standings import Standings
from inspector.ledger.views import Figure, View

INVITATION = (
    "Scores, learning curves, peaks and means over seeds will appear here.\n"
    "Add a folder of checkpoints on the Checkpoints page and score them, or import a ledger on the History page."
)
MAX_SECTIONS = 200


def _html(sections: Sequence[Section]) -> Html:
    parts = []
    for section in sections[:MAX_SECTIONS]:
        if section.run:
            parts.append(t'<p><b>{section.title}</b> · <a href="{section.run}">its items</a></p>')
        else:
            parts.append(t"<h3>{section.title}</h3>")
        rows = [
            t'<tr><td width="120" style="color: {theme.now.muted}">{name}</td><td>{text}</td></tr>'
            for name, text in section.lines.items()
        ]
        parts.append(t"<table>{rows}</table>")
    if len(sections) > MAX_SECTIONS:
        parts.append(t"<p>Open a single checkpoint for the rest.</p>")
    return html(t"{parts}")


def _column(view: View, at: int) -> Column:
    heading = view.headings[at]
    return Column(
        heading.text,
        lambda cells: cells[at].text,
        lambda cells: (cells[at].value is not None, cells[at].value or 0, cells[at].text),
        tip=heading.tip,
        details=lambda cells: cells[at].tip or cells[at].text,
    )


def _picker(name: str, tip: str) -> QComboBox:
    box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
    box.setAccessibleName(name)
    box.setToolTip(tip)
    box.setMaximumWidth(240)
    return box


class LedgerPage(StoredResultsPage):
    needs_items = False
    chosen = Signal(str)  # the key of a run whose items are wanted

    def __init__(self, stored: StoredResults, form: Form) -> None:
        super().__init__(stored, INVITATION)
        self._form = form
        self.view = Switch({name: name.capitalize() for name in views.ABOUT})
        self.measure = _picker("Measure", "What the checkpoints are compared by")
        self.cohort = _picker("Cohort", views.TERMS["cohort"])
        self.seeds = _picker("Seeds", "Every mean is over exactly these seeds")
        self.editions = QMenu(self)
        self.data = menu_button("Data", self.editions)
        self.data.setToolTip("Results on different data, or by different protocols, are never pooled")
        self.table = Table("Ledger", identity=lambda cells: (cells[0].text, cells[1].text))
        self.curves = Curves()
        self.evidence = QTextBrowser(openLinks=False)
        self.evidence.setAccessibleName("Evidence")
        self.back = button("← Back", self.update_page)
        self._evidence = fill(QWidget(), column(row(self.back, label("Evidence", "heading"), STRETCH), self.evidence))
        self._views = QStackedWidget()
        for content in self.table, self.curves, self._evidence:
            self._views.addWidget(content)
        self.about = label(role="muted", wrap=True)
        self.notes = Notice()
        top = row(self.view, 8, self.measure, self.cohort, self.seeds, STRETCH, self.data)
        self.set_content(column(top, self._views, self.notes, self.about, stretch=self._views))
        self.standings: Standings | None = None
        # These lists follow the results, so only what the user picks from them is kept.
        self.measure.activated.connect(lambda: form.set("ledger.measure", self.measure.currentData()))
        self.cohort.activated.connect(lambda: form.set("ledger.cohort", self.cohort.currentData()))
        self.seeds.activated.connect(self._keep_seeds)
        form.link("ledger.view", lambda: self.view.current, self.view.choose, self.view.chosen)
        form.watch("ledger", lambda _: self._leave_evidence())
        for signal in (
            self.view.chosen,
            self.measure.activated,
            self.cohort.activated,
            self.seeds.activated,
            self.back.pressed,
        ):
            signal.connect(self._leave_evidence)
        for signal in self.table.clicked, self.table.activated:
            signal.connect(self._open_cell)
        self.curves.opened.connect(self.open_figure)
        self.evidence.anchorClicked.connect(lambda link: self.chosen.emit(link.toString()))

    def refresh(self) -> bool:
        register = self.stored.register
        if not register.editions:
            return False
        if self._views.currentWidget() is self._evidence:
            return True
        chosen = self._form.state.ledger
        measures = {name: title_of(name) for name in register.measures}
        offer(self.measure, measures, chosen.measure or register.default_measure)
        offer(self.cohort, {name: f"Cohort: {name}" for name in register.cohorts}, chosen.cohort)
        known = {edition.id for stored in register.editions.values() for edition in stored}
        data = known & {edition for _, edition in chosen.editions}
        standings = register.standings(self.measure.currentData(), self.cohort.currentData(), data)
        self.standings = standings
        sets = {views.seed_list(seeds): seeds for seeds in standings.seed_sets}
        offer(self.seeds, {text: f"Seeds {text}" for text in sets}, chosen.seeds or next(iter(sets), None))
        name = self.view.current
        seeds = sets.get(self.seeds.currentData(), ())
        self.seeds.setVisible(name in ("curves", "means") and bool(sets))
        view = views.view(name, standings, seeds)
        if name == "curves":
            self.curves.show_standings(standings, seeds)
        else:
            self.table.show_rows([_column(view, at) for at in range(len(view.headings))], view.rows)
        self._views.setCurrentWidget(self.curves if name == "curves" else self.table)
        self.notes.say(" ".join(view.notes), "warning")
        meaning = views.TERMS.get(standings.measure.name, "")
        self.about.setText(f"{views.ABOUT[name]} {meaning} Click a figure for its evidence.")
        if not self.editions.isVisible():
            self._list_editions(standings.measure)
        return True

    def open_figure(self, figure: Figure) -> None:
        if figure.entrants and self.standings:
            self.evidence.setHtml(_html(evidence(self.standings, figure.entrants, figure.task)))
            self._views.setCurrentWidget(self._evidence)
            self.notes.hide()
            self.back.setFocus()

    def _open_cell(self, index: QModelIndex) -> None:
        cells = self.table.rows[index.row()]
        self.open_figure(next((cell for cell in cells[index.column() :] if cell.entrants), cells[0]))

    def _keep_seeds(self) -> None:
        """The first set is the best one, whichever that comes to be."""
        self._form.set("ledger.seeds", self.seeds.currentData() if self.seeds.currentIndex() else "")

    def _leave_evidence(self) -> None:
        self._views.setCurrentWidget(self.table)
        self.update_page()

    def _list_editions(self, measure: Measure) -> None:
        self.editions.clear()
        for group in self.editions.findChildren(QActionGroup):
            group.deleteLater()
        for task, stored in measure.choices.items():
            group = QActionGroup(self.editions)
            for edition in stored:
                action = self.editions.addAction(without_mnemonics(edition.title), partial(self._use, task, edition.id))
                action.setCheckable(True)
                action.setChecked(edition is measure.axes[task])
                group.addAction(action)
            self.editions.addSeparator()
        others = sum(max(len(stored) - 1, 0) for stored in measure.choices.values())
        self.data.setText(f"Data ({others} other)" if others else "Data")

    def _use(self, task: str, edition: str) -> None:
        editions = dict(self._form.state.ledger.editions) | {task: edition}
        self._form.set("ledger.editions", tuple(editions.items()))
        self._leave_evidence()
