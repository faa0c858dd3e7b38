"""The Edit tab: rewrite the prompt bar's fact, and see what changed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QTabWidget, QWidget

from inspector.editing.edit import Edit
from inspector.editing.methods.registry import EditSettings
from inspector.editing.results import BatchResult, EditResult, Optimisation
from inspector.errors import InspectorError
from inspector.facts.examples import examples
from inspector.facts.fact import Fact
from inspector.formatting import counted
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.edit_tab.batch import FactsPanel
from inspector.gui.edit_tab.card import CardView
from inspector.gui.edit_tab.compare_editors import ContestPage
from inspector.gui.edit_tab.curve import LearningCurve
from inspector.gui.edit_tab.generations import Generations
from inspector.gui.edit_tab.neurons import NeuronPlot
from inspector.gui.edit_tab.probes import ProbesPanel
from inspector.gui.edit_tab.selection import Reports
from inspector.gui.edit_tab.settings import EditSettingsPanel
from inspector.gui.edit_tab.stack_panel import StackPanel
from inspector.gui.edit_tab.sweep import SweepPage
from inspector.gui.edit_tab.training import TrainingPage
from inspector.gui.style import theme
from inspector.gui.widgets.basic import (
    STRETCH,
    Advanced,
    Notice,
    button,
    column,
    fill,
    follow_theme,
    label,
    row,
    scrolling,
)
from inspector.gui.widgets.editor_picker import editor_box
from inspector.gui.widgets.train_offer import TrainOffer
from inspector.text.subjects import guess_subject, occurrences
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

if TYPE_CHECKING:
    from inspector.gui.core.backend import Backend


class EditTab(QWidget):
    failed = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.result: EditResult | BatchResult | None = None
        self._reported: tuple[str, ...] = ()  # the edits that the notice and the curve are about
        self.reports = reports = Reports(session, self)
        self.target = QLineEdit(maxLength=500)
        self.target.setAccessibleName("New answer")
        self.method = editor_box("rome")
        self.apply = button("Apply edit", self._apply, "primary", "Change the weights (Enter)")
        self.settings = EditSettingsPanel(session.form)
        self.notice = Notice()
        self.curve = LearningCurve()
        self.neurons, self._plotted = NeuronPlot(), label(role="muted")
        self._learning = fill(QWidget(), column(self._plotted, self.curve, self.neurons))
        self._learning.hide()
        self.stack = StackPanel(session, reports)
        self.card, self.generations = CardView(reports), Generations(session)
        self.probes, self.many = ProbesPanel(session, reports), FactsPanel(session, reports)
        self.contest = ContestPage(session, self._fact, self._apply_attempt)
        self.sweep = SweepPage(session, self._fact, lambda: self.many.facts)
        self.training = TrainingPage(session)
        self.offer = TrainOffer(session, lambda: [self.method.currentData()])
        self.pages = QTabWidget()
        self._arrange()

        self.target.textChanged.connect(self._enable)
        self.target.returnPressed.connect(self.apply.click)
        session.form.bind("typed.target", self.target)
        session.form.bind("edit.method", self.method)
        session.form.watch("edit.layer", self._suit_settings)
        session.cleared.connect(lambda: self._report(""))
        self.method.activated.connect(lambda: self._suit_settings())
        reports.changed.connect(self._keep_card)
        self.many.changed.connect(self._enable)
        self.many.applied.connect(self._apply_many)
        self.stack.written.connect(lambda words: self.notice.say(words, "success"))
        self.stack.chosen.connect(self._go_to)
        session.command_failed.connect(self.notice.say)
        session.runner.changed.connect(self._enable)
        session.reading_changed.connect(self._suggest)
        session.state_changed.connect(self._forget_stale_report)
        session.model_opened.connect(self._suit_model)
        self._suggest()

    def show_page(self, content: QWidget) -> None:
        pages = map(self.pages.widget, range(self.pages.count()))
        self.pages.setCurrentWidget(next(page for page in pages if page and page.isAncestorOf(content)))

    def apply_fact(self, fact: Fact, method: str) -> None:
        """With the editor's default settings."""
        self.method.setCurrentIndex(self.method.findData(method))
        self._suit_settings()
        settings = EditSettings(method, keep_harmful=self.settings.keep_harmful.isChecked())
        self._submit(lambda backend: backend.rewrite(fact, settings), settings)

    @property
    def entry(self) -> Entry | None:
        """Of the selected edit. One that came from a file is shown by what the model then says."""
        session, edit = self._session, self.reports.selected
        if edit is None or session.reading is None:
            return None
        return self._entry_of(edit) or from_results.of_prompt(
            session.edited_weights, session.reading.prompt, session.reading.predictions
        )

    def _entry_of(self, edit: Edit) -> Entry | None:
        entries = reversed(self._session.workspace.entries.values())
        return next(
            (each for each in entries if each.kind == "edit" and each.weights.edits[-1:] == (edit.digest,)), None
        )

    def _keep_card(self) -> None:
        """As it was when the edit was the last."""
        card = self.reports.card
        if (
            card
            and card.fluency
            and (entry := self._entry_of(card.edit))
            and entry.weights.edits == self._session.state.active
        ):
            self._session.workspace.amend(entry.key, **from_results.card_of(entry, card))

    def _arrange(self) -> None:
        heading = row(label("New answer", "heading"), STRETCH, Advanced(self.settings))
        answer = row(self.target, self.method, self.apply)
        parts = heading, answer, self.offer, self.settings, self.notice, self._learning, 2, self.stack
        self.controls = controls = scrolling(fill(QWidget(), column(*parts, stretch=self.stack)))
        follow_theme(self, lambda: controls.setFixedWidth(260 + theme.scaled(120)))
        self.pages.setObjectName("pages")
        for name, *widgets in (
            ("Before and after", self.card, self.generations),
            ("Probes", CardView(self.reports), self.probes),
            ("Many facts", CardView(self.reports), self.many),
            ("Editors", self.contest),
            ("Where edits work", self.sweep),
            ("Training", self.training),
        ):
            self.pages.addTab(fill(QWidget(), column(*widgets, stretch=widgets[-1])), name)
        fill(self, row(controls, 12, self.pages, stretch=self.pages), margin=14)

    def _suit_model(self) -> None:
        self._report("")
        self._suit_settings(self._session.form.state.edit.layer if self._session.has_saved_model else -1)

    def _suit_settings(self, layer: int = -1) -> None:
        self.offer.refresh()
        if self._session.state.info:
            self.settings.suit(self._session.state.info, self.method.currentData(), layer)

    def _suggest(self) -> None:
        if isinstance(self.result, EditResult) and self.result.fact.prompt != self._session.text:
            self._report("")  # the verdict was about another fact
        known = (each.new_answer for each in examples() if each.prompt == self._session.text)
        self.target.setPlaceholderText(next((f"such as “{word}”" for word in known), "What should follow"))
        self._enable()

    def _enable(self) -> None:
        free = self._session.can_change_weights
        self.apply.setEnabled(free and bool(self.target.text().strip()))
        self.many.apply.setEnabled(free and self.many.has_facts)

    def _go_to(self, edit: Edit) -> None:
        self.reports.select(edit)
        self._show_fact(edit.facts[0])

    def _show_fact(self, fact: Fact) -> None:
        place = fact.subject_place
        self.target.setText(fact.target.strip())
        self._session.put(
            fact.prompt, place if isinstance(place, tuple) else next(iter(occurrences(fact.prompt, place or "")), None)
        )

    def _fact(self) -> Fact:
        """The prompt bar's fact, with the new answer."""
        session, target = self._session, self.target.text()
        if session.reading and session.reading.prompt.subject_chars is None:
            raise InspectorError("Select the subject first: drag across the tokens that the fact is about.")
        if not target.strip():
            raise InspectorError("Type a new answer on the left first.")
        if self.reports.fact:
            return replace(self.reports.fact, target=target)
        # The prompt is still being read, or cannot be; the job will say why.
        start, end = session.subject or guess_subject(session.text) or (0, 0)
        return self.reports.completed(Fact(session.text, target, session.text[start:end] or None, subject_at=start))

    def _apply(self) -> None:
        try:
            request = self._fact(), self.settings.for_method(self.method.currentData())
        except InspectorError as error:
            self._report(str(error), "warning")
            return
        self._submit(lambda backend: backend.rewrite(*request), request[1])

    def _apply_attempt(self, fact: Fact, method: str) -> None:
        """Make the edit that was compared, now on top of the stack."""
        if self._session.can_change_weights:
            self._show_fact(fact)
            self.show_page(self.generations)
            self.apply_fact(fact, method)

    def _apply_many(self) -> None:
        request = self.many.facts, self.settings.for_method(self.many.method.currentData())
        self._submit(lambda backend: backend.rewrite_many(*request), request[1])

    def _submit(self, call: Callable[[Backend], object], settings: EditSettings) -> None:
        self._report("")
        self._session.runner.submit(
            WorkerTask(
                Lane.EDIT,
                call,
                "Editing",
                on_done=partial(self._done, settings),
                on_partial=self._show_learning,
                on_error=self._report,
                on_cancelled=lambda: self._report("Cancelled. The weights are as they were.", "warning"),
            )
        )

    def _show_learning(self, steps: object) -> None:
        info = self._session.state.info
        if not (isinstance(steps, Optimisation) and info and (steps.neurons or steps.probabilities)):
            return
        if steps.neurons:
            self._plotted.setText(f"{counted(len(steps.neurons), 'neuron')} by layer, and their attribution")
            self.neurons.show_neurons(steps.neurons, info.layers)
        else:
            self._plotted.setText("Probability of the new answer, by learning step")
            self.curve.show_steps(steps)
        self.neurons.setVisible(bool(steps.neurons))
        self.curve.setVisible(not steps.neurons)
        self._learning.show()

    def _done(self, settings: EditSettings, result: EditResult | BatchResult) -> None:
        self._session.workspace.add(from_results.of_edit(self._session.edited_weights, result, settings))
        problem = self._session.state.problem
        self._report(f"{result.summary} {problem}".strip(), "success" if result.took and not problem else "warning")
        self.result = result
        if isinstance(result, EditResult):
            self._show_learning(result.optimisation)

    def _report(self, text: str, kind: str = "error") -> None:
        self.result, self._reported = None, self._session.state.active
        self.notice.say(text, kind)
        self._learning.hide()
        if text and kind == "error":
            self.failed.emit(text)

    def _forget_stale_report(self) -> None:
        if self._session.state.active != self._reported:
            self._report(self._session.state.problem, "warning")
