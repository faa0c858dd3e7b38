"""Keeping the window's model, edits and fields in the workspace, and bringing them back from it."""

from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from inspector.gui.edit_tab.tab import EditTab
from inspector.gui.session import Session
from inspector.gui.trace_tab.tab import TraceTab
from inspector.gui.worker import Lane, Task
from inspector.models.catalog import short_name
from inspector.models.decoding import MAX_NEW_TOKENS
from inspector.models.prompts import Answer
from inspector.workspace import records
from inspector.workspace.entries import Desk, Entry, Typed

PAUSE_MS, SETTLED_MS = 500, 3000


class DeskKeeper(QObject):
    failed = Signal(str)
    restored = Signal()

    def __init__(self, session: Session, trace_tab: TraceTab, edit_tab: EditTab, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._trace_tab, self._edit_tab = session, trace_tab, edit_tab
        self._wanted: Desk | None = None  # whose weights are not in force yet
        self._replaces = False  # whether its edits take the stack's place, or join it
        self._task: Task | None = None
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self.keep)
        self._settled = QTimer(self, singleShot=True, interval=SETTLED_MS)
        self._settled.timeout.connect(self._record_prompt)
        fields = edit_tab.target.textChanged, edit_tab.generations.others.textChanged, trace_tab.settings.changed
        for signal in *fields, session.reading_outdated, session.answer_changed:
            signal.connect(lambda: self._pause.start())
        session.reading_changed.connect(self._settled.start)
        session.state_changed.connect(self.keep)
        session.load_ended.connect(self._after_loading)

    @property
    def typed(self) -> Typed:
        session, answer = self._session, self._session.answer
        said = answer.text.strip() or None if isinstance(answer, Answer) else answer
        generations, settings = self._edit_tab.generations, self._trace_tab.settings.settings
        fields = self._edit_tab.target.text(), generations.others.toPlainText(), settings, generations.length.value()
        return Typed(session.text, session.subject, said, *fields)

    @property
    def is_restoring(self) -> bool:
        return self._wanted is not None

    def keep(self) -> None:
        notebook, state = self._session.notebook, self._session.state
        desk = replace(notebook.contents.desk, typed=self.typed)
        if self._wanted and state.edits and not self._session.runner.is_busy(Lane.MODEL, Lane.COMMAND):
            self._wanted = None  # its model is not here, and the user works on with another
        if state.info and not (self._wanted and self._replaces):
            notebook.keep_edits(state.edits)
            weights = replace(self._session.weights, edits=tuple(edit.digest for edit in state.edits))
            off = tuple(edit.digest for edit in state.edits if not edit.on)
            desk = Desk(weights, off, state.showing_edited or not state.active, desk.typed)
        notebook.keep_desk(desk)

    def fill_in(self, typed: Typed) -> None:
        self._trace_tab.settings.show_settings(typed.settings)
        self._edit_tab.target.setText(typed.target)
        self._edit_tab.generations.others.setPlainText(typed.others)
        self._edit_tab.generations.length.setValue(min(typed.length, MAX_NEW_TOKENS))
        if typed.prompt:
            self._session.put(typed.prompt, typed.subject, typed.answer)

    def restore(self, model: str | None = None) -> None:
        """Become as the workspace was left. Its model is not downloaded, unless it is given as `model`."""
        self._bring(self._session.notebook.contents.desk, model, replaces=True)

    def go_back_to(self, entry: Entry) -> None:
        """Later edits are switched off, not removed."""
        desk = Desk(entry.weights, typed=entry.typed)
        if self._wanted and self._replaces and self._wanted.weights.identity == entry.weights.identity:
            stack = tuple(dict.fromkeys([*self._wanted.weights.edits, *entry.weights.edits]))  # still on their way
            off = tuple(each for each in stack if each not in entry.weights.edits)
            self._wanted = replace(desk, weights=replace(entry.weights, edits=stack), switched_off=off)
            self.fill_in(entry.typed)
            if self._session.is_ready:
                self._after_loading()
        else:
            self._bring(desk, None, replaces=False)

    def _bring(self, desk: Desk, model: str | None, replaces: bool) -> None:
        session, info = self._session, self._session.state.info
        session.runner.discard(Lane.EDIT)
        session.runner.forget(self._task)
        self._wanted, self._replaces = desk, replaces
        self.fill_in(desk.typed)
        if (
            info
            and session.is_ready
            and (model == info.name if model else desk.weights.identity in ("", info.identity))
        ):
            self._after_loading()
        elif model or not desk.weights.model:
            session.load(model)
        else:
            session.load(desk.weights.model, download=False)

    def _after_loading(self, problem: str = "") -> None:
        desk, info, replaces = self._wanted, self._session.state.info, self._replaces
        if desk is None or info is None:
            return
        fits = desk.weights.identity == info.identity
        if not fits and not problem and desk.weights.edits:
            self.failed.emit(
                f"The edits to {short_name(desk.weights.model)} do not fit these weights. They stay in the workspace."
            )
        if not (fits or replaces):
            self._wanted = None
            return
        read = self._session.notebook.edits(desk.weights.edits if fits else ())

        def end(problem: str = "") -> None:
            if problem:
                self.failed.emit(problem)
            self._wanted = None
            self.keep()
            self.restored.emit()

        self._task = Task(
            Lane.COMMAND,
            lambda backend: backend.arrange(
                [each.switched(each.digest not in desk.switched_off) for each in read()], desk.showing_edited, replaces
            ),
            on_done=lambda _: None if problem and not fits else end(),  # its model may still be chosen
            on_error=end,
        )
        self._session.runner.submit(self._task)

    def _record_prompt(self) -> None:
        if reading := self._session.reading:
            self._session.notebook.add(records.of_prompt(self._session.weights, reading.prompt, reading.predictions))
