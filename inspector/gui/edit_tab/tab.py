"""The Edit tab: rewrite the prompt bar's fact, and see what changed."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QTabWidget, QWidget

from inspector.editing.edit import Edit
from inspector.editing.methods.editor import Editor
from inspector.editing.methods.registry import editor_named
from inspector.editing.results import BatchResult, EditResult, Optimisation
from inspector.engine.requests.editing import EditManyRequest, EditRequest, SweepRequest
from inspector.errors import InspectorError
from inspector.facts.examples import examples
from inspector.facts.fact import Fact
from inspector.formatting import counted
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.edit_tab.batch import FactsPanel
from inspector.gui.edit_tab.card import CardView
from inspector.gui.edit_tab.compare_editors import EditorComparisonPage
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
from inspector.gui.widgets.editor_settings import ChangedSettings
from inspector.gui.widgets.train_offer import TrainOffer
from inspector.text.subjects import guess_subject, occurrences
from inspector.workspace import from_results
from inspector.workspace.entries import Entry, EntryKind

SHOWN_TOKENS = 6  # the tab streams its own comparison, so these only tell whether an edit took


class EditTab(QWidget):
    failed = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.result: EditResult | BatchResult | None = None
        self._reported: tuple[str, ...] = ()  # the edits that the notice and the curve are about
        self._warnings: list[str] = []  # of the running edit
        reports = Reports(session, self)
        self.reports = reports
        self.target = QLineEdit(maxLength=500)
        self.target.setAccessibleName("New answer")
        self.method = editor_box()
        self.apply = button("Apply edit", self._apply, "primary", "Change the weights (Enter)")
        self.settings = EditSettingsPanel(session)
        self.changed_settings = ChangedSettings(session, lambda: [self.method.currentData()])
        self.notice = Notice()
        self.curve = LearningCurve()
        self.neurons = NeuronPlot()
        self._plotted = label(role="muted")
        self._learning = fill(QWidget(), column(self._plotted, self.curve, self.neurons))
        self._learning.hide()
        self.stack = StackPanel(session, reports)
        self.card = CardView(reports)
        self.generations = Generations(session)
        self.probes = ProbesPanel(session, reports)
        self.many = FactsPanel(session, reports)
        self.comparison = EditorComparisonPage(session, self._fact, self._apply_trial)
        self.sweep = SweepPage(session, self._fact, lambda: self.many.facts)
        self.training = TrainingPage(session)
        self.offer = TrainOffer(session, lambda: [self.method.currentData()])
        self.pages = QTabWidget()
        self._arrange()
        self._connect()
        self._suggest()

    def _connect(self) -> None:
        session = self._session
        self.target.textChanged.connect(self._enable)
        self.target.returnPressed.connect(self.apply.click)
        session.form.bind("typed.target", self.target)
        session.form.bind("edit.choices.method", self.method)
        session.cleared.connect(lambda: self._report(""))
        self.method.currentIndexChanged.connect(self.offer.refresh)
        self.method.currentIndexChanged.connect(lambda: self.settings.editor.show_editor(self.method.currentData()))
        for signal in self.many.method.currentIndexChanged, self.pages.currentChanged:
            signal.connect(self._show_settings_in_use)
        self.comparison.picked.connect(self.settings.editor.show_editor)
        self.reports.changed.connect(self._keep_card)
        self.many.changed.connect(self._enable)
        self.many.applied.connect(self._apply_many)
        self.stack.written.connect(lambda words: self.notice.say(words, "success"))
        self.stack.chosen.connect(self._go_to)
        session.command_failed.connect(self.notice.say)
        session.runner.changed.connect(self._enable)
        session.analysis_changed.connect(self._suggest)
        session.state_changed.connect(self._forget_stale_report)
        session.model_opened.connect(self._suit_model)
        self._show_settings_in_use()

    def show_page(self, content: QWidget) -> None:
        pages = map(self.pages.widget, range(self.pages.count()))
        self.pages.setCurrentWidget(next(page for page in pages if page and page.isAncestorOf(content)))

    def apply_fact(self, fact: Fact, method: str) -> None:
        """With the editor's default settings."""
        self._apply_with(editor_named(method), fact)

    @property
    def entry(self) -> Entry | None:
        """Of the selected edit. One that came from a file is shown by what the model then says."""
        analysis = self._session.analysis
        edit = self.reports.selected
        if edit is None or analysis is None:
            return None
        weights = self._session.edited_weights
        return self._entry_of(edit) or from_results.of_prompt(weights, analysis.prompt, analysis.predictions)

    def _entry_of(self, edit: Edit) -> Entry | None:
        for entry in reversed(self._session.workspace.entries.values()):
            if entry.kind is EntryKind.EDIT and entry.weights.edits[-1:] == (edit.digest,):
                return entry
        return None

    def _keep_card(self) -> None:
        """As it was when the edit was the last."""
        card = self.reports.card
        if card is None or card.fluency is None:  # which comes last
            return
        entry = self._entry_of(card.edit)
        if entry and entry.weights.edits == self._session.state.active:
            self._session.workspace.amend(entry.key, **from_results.card_of(entry, card))

    def _arrange(self) -> None:
        heading = row(label("New answer", "heading"), STRETCH, Advanced(self.settings))
        answer = row(self.target, self.method, self.apply)
        parts = (
            heading,
            answer,
            self.offer,
            self.settings,
            self.changed_settings,  # below the form, so that a field stays under the pointer as this grows
            self.notice,
            self._learning,
            2,
            self.stack,
        )
        controls = scrolling(fill(QWidget(), column(*parts, stretch=self.stack)))
        self.controls = controls
        follow_theme(self, lambda: controls.setFixedWidth(260 + theme.scaled(120)))
        self.pages.setObjectName("pages")
        for name, *widgets in (
            ("Before and after", self.card, self.generations),
            ("Probes", CardView(self.reports), self.probes),
            ("Many facts", CardView(self.reports), self.many),
            ("Editors", self.comparison),
            ("Where edits work", self.sweep),
            ("Training", self.training),
        ):
            self.pages.addTab(fill(QWidget(), column(*widgets, stretch=widgets[-1])), name)
        fill(self, row(controls, 12, self.pages, stretch=self.pages), margin=14)

    def _suit_model(self) -> None:
        self._report("")
        form = self._session.form
        if not self._session.has_saved_model:
            form.set("edit.choices", form.state.edit.choices.without_layers())

    def _show_settings_in_use(self) -> None:
        """Those of the editor that the page in view would use."""
        page = self.pages.currentWidget()
        if page.isAncestorOf(self.many):
            method = self.many.method.currentData()
        elif page.isAncestorOf(self.sweep):
            method = SweepRequest.swept.name
        else:
            method = self.method.currentData()
        self.settings.editor.show_editor(method)

    def _suggest(self) -> None:
        if isinstance(self.result, EditResult) and self.result.fact.prompt != self._session.text:
            self._report("")  # the verdict was about another fact
        known = [example.new_answer for example in examples() if example.prompt == self._session.text]
        self.target.setPlaceholderText(f"such as “{known[0]}”" if known else "What should follow")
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
        if isinstance(place, tuple):
            self._session.put(fact.prompt, place)
        else:
            spans = occurrences(fact.prompt, place or "")
            self._session.put(fact.prompt, spans[0] if spans else None)

    def _fact(self) -> Fact:
        """The prompt bar's fact, with the new answer."""
        session = self._session
        target = self.target.text()
        if session.analysis and session.analysis.prompt.subject_chars is None:
            raise InspectorError("Select the subject first: drag across the tokens that the fact is about.")
        if not target.strip():
            raise InspectorError("Type a new answer on the left first.")
        if self.reports.fact:
            return replace(self.reports.fact, target=target)
        # The prompt is still being read, or cannot be; the job will say why.
        start, end = session.subject or guess_subject(session.text) or (0, 0)
        return self.reports.completed(Fact(session.text, target, session.text[start:end] or None, subject_at=start))

    def _editor_of(self, box: QComboBox) -> Editor:
        return self._session.form.state.edit.choices.editor(box.currentData())

    def _apply(self) -> None:
        try:
            self._apply_with(self._editor_of(self.method), self._fact())
        except InspectorError as error:
            self._report(str(error), "warning")

    def _apply_trial(self, fact: Fact, editor: Editor) -> None:
        """Make the edit that was compared, now on top of the stack."""
        if self._session.can_change_weights:
            self._show_fact(fact)
            self.show_page(self.generations)
            self._apply_with(editor, fact)

    def _apply_with(self, editor: Editor, fact: Fact) -> None:
        self.method.setCurrentIndex(self.method.findData(editor.name))
        keep_harmful = self._session.form.state.edit.keep_harmful
        self._submit(EditRequest(fact=fact, editor=editor, keep_harmful=keep_harmful, shown_tokens=SHOWN_TOKENS))

    def _apply_many(self) -> None:
        keep_harmful = self._session.form.state.edit.keep_harmful
        try:
            editor = self._editor_of(self.many.method)
            self._submit(EditManyRequest(facts=tuple(self.many.facts), editor=editor, keep_harmful=keep_harmful))
        except InspectorError as error:
            self._report(str(error), "warning")

    def _submit(self, request: EditRequest | EditManyRequest) -> None:
        self._report("")
        task = WorkerTask(
            Lane.EDIT,
            request,
            "Editing",
            on_done=self._done,
            on_partial=self._show_learning,
            on_error=self._report,
            on_cancelled=lambda: self._report("Cancelled. The weights are as they were.", "warning"),
            on_warning=self._warnings.append,
        )
        self._warnings.clear()
        self._session.runner.submit(task)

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

    def _done(self, result: EditResult | BatchResult) -> None:
        self._session.workspace.add(from_results.of_edit(result))
        problems = " ".join(dict.fromkeys([*self._warnings, self._session.state.problem])).strip()
        kind = "success" if result.took and not problems else "warning"
        self._report(f"{result.summary} {problems}".strip(), kind)
        self.result = result
        if isinstance(result, EditResult):
            self._show_learning(result.optimisation)

    def _report(self, text: str, kind: str = "error") -> None:
        self.result = None
        self._reported = self._session.state.active
        self.notice.say(text, kind)
        self._learning.hide()
        if text and kind == "error":
            self.failed.emit(text)

    def _forget_stale_report(self) -> None:
        if self._session.state.active != self._reported:
            self._report(self._session.state.problem, "warning")
