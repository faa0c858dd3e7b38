"""What all views share: the open model, the prompt, its subject and its answer."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from inspector.engine.provenance import Weights
from inspector.engine.requests.base import Request
from inspector.engine.requests.prompting import AnalysePromptRequest, PromptAnalysis
from inspector.engine.requests.stack import OpenModelRequest
from inspector.engine.state import ModelState
from inspector.errors import InspectorError
from inspector.facts.examples import Example, opening_example
from inspector.gui.core.binding import Form
from inspector.gui.core.open_workspace import OpenWorkspace
from inspector.gui.core.runner import Runner
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.text.prompts import Answer
from inspector.text.subjects import Span, occurrences, tidy
from inspector.workspace.entries import FormValues


class Session(QObject):
    state_changed = Signal()
    model_opened = Signal()  # another model than before
    load_began = Signal(str)
    load_ended = Signal(str)  # with the reason why it failed, or nothing
    text_put = Signal(str)
    analysis_outdated = Signal()  # the prompt, its subject or the weights changed; a new analysis follows
    analysis_changed = Signal()
    answer_changed = Signal()
    command_failed = Signal(str)
    training_wanted = Signal(str)  # of this editor
    cleared = Signal()  # for a lesson: earlier results must leave the screen

    def __init__(self, device: str | None = None) -> None:
        super().__init__()
        self.device = device
        self.runner = Runner()
        self.workspace = OpenWorkspace()
        self.form = Form()
        self.runner.worker.state_changed.connect(self._take_state)
        self.state = ModelState()
        self.asked_for: str | None = None  # the model that was last to be opened
        self.text = ""
        self.subject: Span | None = None  # chosen by the user; None leaves it to the guess
        self.answer: Answer | str | None = None  # clicked, typed, or the likeliest next token
        self.analysis: PromptAnalysis | None = None  # None while it is being worked out
        self.prompt_problem = ""
        self._untouched = True  # whether the prompt is still the program's own choice
        self._answered_subject = ""
        self.form.watch("typed", self._show_prompt)
        self.analysis_outdated.connect(self._keep_prompt)
        self.answer_changed.connect(self._keep_prompt)
        self.workspace.copies_deleted.connect(self._look_again)

    def load(self, name: str | None, download: bool = True) -> None:
        self.asked_for = name
        self.load_began.emit(name or "")
        self.runner.discard(Lane.GALLERY, Lane.PROMPT, Lane.COMPARE, Lane.PROBES)
        self.runner.submit(
            WorkerTask(
                Lane.MODEL,
                OpenModelRequest(model=name, device=self.device, download=download),
                "Starting the model libraries" if self.state.info is None else "Opening the model",
                on_done=lambda _: self._end_load(""),
                on_error=self._end_load,
                on_cancelled=lambda: self._end_load(""),
            )
        )
        self.refresh()

    def command(self, request: Request[Any], on_done: Callable[[Any], object] = lambda _: None) -> None:
        """For a short change of the stack. Commands run in the order given, before all other work."""
        self.runner.submit(WorkerTask(Lane.COMMAND, request, on_done=on_done, on_error=self.command_failed.emit))

    @property
    def is_ready(self) -> bool:
        return self.state.info is not None and not self.runner.is_busy(Lane.MODEL)

    @property
    def weights(self) -> Weights:
        """Those that are live."""
        return self.state.weights

    @property
    def edited_weights(self) -> Weights:
        return self.state.edited_weights

    @property
    def has_saved_model(self) -> bool:
        """For when a model has just opened: whether the saved choices, such as a layer, were made for it."""
        return self.form.state.last_weights.identity == self.weights.identity

    @property
    def can_change_weights(self) -> bool:
        """An edit in progress builds on the stack as it is."""
        return self.is_ready and not self.runner.is_busy(Lane.EDIT)

    def set_text(self, text: str) -> None:
        self._untouched = False
        try:
            text = tidy(text)
        except InspectorError:
            self.subject = None  # the analysis will say why
        if text != self.text:
            self.subject = self._subject_in(text)
            self.text = text
            self.refresh()
            if isinstance(self.answer, Answer):  # it was one of the old prompt's next tokens
                self.set_answer(None)

    def set_subject(self, subject: Span | None) -> None:
        self._untouched = False
        self.subject = subject
        self.refresh()

    def set_answer(self, answer: Answer | str | None) -> None:
        self.answer = answer
        self._answered_subject = self.analysis.prompt.subject if self.analysis else ""
        self.answer_changed.emit()

    def choose_example(self, example: Example) -> None:
        self.put(example.prompt, next(iter(occurrences(example.prompt, example.subject)), None))

    def put(self, text: str, subject: Span | None, answer: str | None = None) -> None:
        """Fill the prompt bar in."""
        self._untouched = False
        if self.analysis and (text, subject, answer) == (self.text, self.subject, self.answer):
            return
        self.text = text
        self.subject = subject if subject and 0 <= subject[0] < subject[1] <= len(text) else None
        self.text_put.emit(text)
        self.refresh()
        self.set_answer(answer)
        self._answered_subject = text[slice(*self.subject)] if self.subject else ""

    def _keep_prompt(self) -> None:
        answer = self.answer
        if isinstance(answer, Answer):
            answer = answer.text.strip() or None
        self.form.set("typed", replace(self.form.state.typed, prompt=self.text, subject=self.subject, answer=answer))

    def _show_prompt(self, typed: FormValues) -> None:
        if typed.prompt:
            self.put(typed.prompt, typed.subject, typed.answer)
        else:
            self.put("", None)
            self._untouched = True  # so a model that opens brings its example

    def _look_again(self) -> None:
        """The worker describes the model, with its earlier edits, after every job."""
        self.runner.submit(WorkerTask(Lane.COMMAND, lambda: None))

    def _subject_in(self, text: str) -> Span | None:
        """Follow the chosen subject into a changed prompt."""
        if self.subject is None:
            return None
        start, end = self.subject
        if text[:end] == self.text[:end] and text[end : end + 1].isalnum() == self.text[end : end + 1].isalnum():
            return self.subject
        # Typing before the subject moves it by as much as the text grew.
        moved = start + len(text) - len(self.text)
        spans = occurrences(text, self.text[start:end])
        return min(spans, key=lambda span: abs(span[0] - moved), default=None)

    def _end_load(self, problem: str) -> None:
        self.load_ended.emit(problem)
        if self._untouched and self.state.info:
            self.choose_example(opening_example(self.state.info))
            self._untouched = True
        else:
            self.refresh()

    def _take_state(self, state: ModelState) -> None:
        previous = self.state
        self.state = state
        if state == previous:
            return
        if state.info != previous.info:
            self.runner.discard(Lane.EDIT)  # it waited, in case the new model would not open
            if isinstance(self.answer, Answer):  # its tokens are the old model's
                self.answer = self.answer.text
            self.model_opened.emit()
        if (state.info, state.live) != (previous.info, previous.live):
            self.refresh()
        self.state_changed.emit()

    def refresh(self) -> None:
        """Read the prompt again, and so restart all that follows from it."""
        self.analysis = None
        self.prompt_problem = ""
        self.runner.discard(Lane.PROMPT)
        self.analysis_outdated.emit()
        if self.is_ready and self.text.strip():
            request = AnalysePromptRequest(prompt=self.text, subject=self.subject)
            self.runner.submit(
                WorkerTask(Lane.PROMPT, request, on_done=self._take_analysis, on_error=self._take_problem)
            )
        else:
            self.analysis_changed.emit()

    def _take_analysis(self, analysis: PromptAnalysis) -> None:
        self.analysis = analysis
        # A typed answer belongs to its subject: it survives rewording, but not a new topic.
        old = self._answered_subject
        if self.answer is not None and old and not occurrences(analysis.prompt.text, old):
            self.set_answer(None)
        self.analysis_changed.emit()

    def _take_problem(self, problem: str) -> None:
        self.prompt_problem = problem
        self.analysis_changed.emit()
