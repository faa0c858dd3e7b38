"""The rows above the tabs: model, prompt, subject and answer."""

from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from inspector.gui.core.session import Session
from inspector.gui.prompt_bar.answers import Answers
from inspector.gui.prompt_bar.chips import TokenChips
from inspector.gui.prompt_bar.gallery import Gallery
from inspector.gui.prompt_bar.model_bar import ModelBar
from inspector.gui.widgets.basic import Notice, button, control, label, row, scrolling

VISIBLE_CHIP_ROWS = 3


class PromptBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.model_bar = ModelBar(session)
        self._model_label = label("Model", "muted")
        self.notice = Notice()
        self.text = QLineEdit(placeholderText="Type the start of a fact, such as “The Eiffel Tower is in”")
        self.text.setProperty("role", "lead")
        self.text.setAccessibleName("Prompt")
        self.gallery = Gallery(session, self)
        self.examples = button(
            "Examples", lambda: self.gallery.open_under(self.examples), tip="Facts by topic (Ctrl+G)"
        )
        self.chips = TokenChips()
        self._chip_area = scrolling(self.chips)
        self.hint = label(role="muted")
        self.answers = Answers(session)
        self._arrange()

        self.text.textEdited.connect(session.set_text)
        self.chips.subject_chosen.connect(self._choose_subject)
        self.chips.laid_out.connect(self._fit_chips)
        session.text_put.connect(self.text.setText)
        session.analysis_changed.connect(self._refresh)
        self.text.textEdited.connect(self._dismiss_notice)
        session.load_ended.connect(self.notice.say)
        self._fit_chips()

    def show_model(self, shown: bool) -> None:
        self._model_label.setVisible(shown)
        self.model_bar.setVisible(shown)

    def _arrange(self) -> None:
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(12)
        grid.setVerticalSpacing(7)
        grid.addWidget(self.model_bar, 0, 1)
        grid.addWidget(self.notice, 1, 1)
        grid.addLayout(row(self.text, self.examples), 2, 1)
        grid.addLayout(row(self._chip_area, control(self.hint), stretch=self._chip_area), 3, 1)
        grid.addWidget(self.answers, 4, 1)
        grid.addWidget(self._model_label, 0, 0)
        for line, name in (2, "Prompt"), (3, "Subject"), (4, "Answer"):
            grid.addWidget(label(name, "muted"), line, 0)

    def _choose_subject(self, chars: tuple[int, int]) -> None:
        if self.chips.prompt and self.chips.prompt.text == self._session.text:  # the chips may lag a keystroke behind
            self._session.set_subject(chars)

    def _dismiss_notice(self) -> None:
        if self._session.is_ready:
            self.notice.say("")

    def _fit_chips(self) -> None:
        self._chip_area.setFixedHeight(min(self.chips.height(), VISIBLE_CHIP_ROWS * self.chips.row_height))

    def _refresh(self) -> None:
        prompt = self._session.analysis.prompt if self._session.analysis else None
        self.chips.show_prompt(prompt)
        self.hint.setToolTip("")
        if prompt is None:
            self.hint.setText("")
        elif prompt.subject_chars is None:
            self.hint.setText("Drag across the subject's tokens")
        elif prompt.has_start_token:
            guessed = "Guessed. " if prompt.subject_guessed else ""
            self.hint.setText(f"{guessed}A start token (dashed) goes first")
            self.hint.setToolTip("Models treat their first token specially, so a subject must not end there.")
        else:
            self.hint.setText("Guessed: drag to change" if prompt.subject_guessed else "Drag to change")
