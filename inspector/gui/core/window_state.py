"""Keeping the window's state in the workspace, and bringing its model and edits back from there."""

from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from inspector.engine.provenance import Weights
from inspector.formatting import counted
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.models.catalog import short_name
from inspector.workspace import from_results
from inspector.workspace.entries import Entry, FormValues
from inspector.workspace.restoring import PutInForce, RestoreStack
from inspector.workspace.state import SavedStack

PAUSE_MS = 500
SETTLED_MS = 3000


class WindowStateSaver(QObject):
    """A model that has just opened has no edits yet, so its stack is saved only once the workspace's was put back."""

    failed = Signal(str)
    restored = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        # These two hold a `ModelState.opening`, which tells one opening of a model from the next.
        self._followed: int | None = None  # its stack is this workspace's
        self._inherited: int | None = None  # its stack is the previous workspace's
        self._wanted: Weights | None = None  # of an entry to go back to
        self._stands_in = False  # the open model, for the workspace's own, which would not open
        self._left_out: tuple[str, ...] = ()  # saved edits that could not be put back, and must not be lost
        self._task: WorkerTask | None = None
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self.keep)
        self._settled = QTimer(self, singleShot=True, interval=SETTLED_MS)
        self._settled.timeout.connect(self._record_prompt)
        session.form.changed.connect(self._pause.start)
        session.analysis_changed.connect(self._settled.start)
        session.state_changed.connect(self.keep)
        session.load_ended.connect(self._after_loading)

    @property
    def is_restoring(self) -> bool:
        return self._followed != self._session.state.opening

    def keep(self) -> None:
        session = self._session
        if session.state.info and not self.is_restoring:
            if session.state.edits:
                self._stands_in = False
            if not self._stands_in:
                session.workspace.keep_edits(session.state.edits)
                session.form.set("stacks", session.form.state.stacks_with(self._stack_to_save()))
        self._pause.stop()
        session.workspace.keep_state(session.form.state)

    def fill_in(self, typed: FormValues) -> None:
        self._session.form.load(replace(self._session.form.state, typed=typed))

    def restore(self, model: str | None = None) -> None:
        """Become as the workspace was left. Its model is not downloaded, unless it is given as `model`."""
        session = self._session
        state = session.workspace.contents.state
        self._followed = None
        self._inherited = session.state.opening
        self._wanted = None
        session.form.load(state)
        self._open(state.last_weights, model)

    def go_back_to(self, entry: Entry) -> None:
        """Later edits are switched off, not removed."""
        session = self._session
        self._wanted = entry.weights
        self.fill_in(entry.typed)
        is_on_its_way = session.runner.is_busy(Lane.MODEL) and session.asked_for == entry.weights.model
        if not is_on_its_way:
            self._open(entry.weights, None)

    def _stack_to_save(self) -> SavedStack:
        stack = SavedStack.of(self._session.state)
        left_out = tuple(digest for digest in self._left_out if digest not in stack.weights.edits)
        weights = replace(stack.weights, edits=left_out + stack.weights.edits)
        return replace(stack, weights=weights, switched_off=left_out + stack.switched_off)

    def _open(self, weights: Weights, model: str | None) -> None:
        session = self._session
        info = session.state.info
        session.runner.discard(Lane.EDIT)
        session.runner.forget(self._task)
        is_open = info is not None and (model == info.name if model else weights.identity in ("", info.identity))
        if is_open and session.is_ready:
            self._after_loading()
        elif model or not weights.model:
            session.load(model)
        else:
            session.load(weights.model, download=False)

    def _after_loading(self, problem: str = "") -> None:
        session = self._session
        info = session.state.info
        if info is None:
            return
        expected = self._wanted or session.form.state.last_weights
        if expected.identity != info.identity:
            if expected.edits and not problem and (self._wanted or self._followed is None):
                self.failed.emit(
                    f"The edits to {short_name(expected.model)} do not fit these weights. "
                    "They stay in the workspace, and come back when you open that model."
                )
            self._wanted = None
        if self.is_restoring:
            self._stands_in = bool(problem)
            self._put_stack_back(session.form.state.stack_for(info.identity))
        else:
            self._go_back()

    def _put_stack_back(self, saved: SavedStack) -> None:
        opening = self._session.state.opening
        read = self._session.workspace.readable_edits(saved.weights.edits)
        request = RestoreStack(saved=saved, read=read, keep_others=opening != self._inherited)

        def succeed(count: int) -> None:
            if damaged := len(saved.weights.edits) - count:
                self.failed.emit(f"The stack is back without {counted(damaged, 'damaged edit')}.")
            self._follow(opening, left_out=())

        def fail(problem: str) -> None:
            self.failed.emit(f"{problem} The saved edits stay in the workspace, switched off.")
            self._follow(opening, left_out=saved.weights.edits)

        self._submit(WorkerTask(Lane.COMMAND, request, on_done=succeed, on_error=fail))

    def _follow(self, opening: int, left_out: tuple[str, ...]) -> None:
        self._followed = opening
        self._left_out = left_out
        self.keep()
        self.restored.emit()
        self._go_back()

    def _go_back(self) -> None:
        if self._wanted is None:
            return
        request = PutInForce(read=self._session.workspace.edits(self._wanted.edits))
        self._wanted = None
        self._submit(WorkerTask(Lane.COMMAND, request, on_error=self.failed.emit))

    def _submit(self, task: WorkerTask) -> None:
        self._task = task
        self._session.runner.submit(task)

    def _record_prompt(self) -> None:
        session = self._session
        if analysis := session.analysis:
            session.workspace.add(from_results.of_prompt(session.weights, analysis.prompt, analysis.predictions))
