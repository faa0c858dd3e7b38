"""The likeliest next tokens, and the answer that is clicked among them or typed."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from inspector.formatting import percent, visible
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import STRETCH, button, control, narrow, row, without_mnemonics
from inspector.text.prompts import Answer, Prediction

COUNT = 5


class Answers(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: tuple[Prediction, ...] = ()
        self.buttons = [button("", partial(self._pick, index), tip="Trace this answer") for index in range(COUNT)]
        for choice in self.buttons:
            choice.setCheckable(True)
        self.typed = QLineEdit(placeholderText="or type an answer", clearButtonEnabled=True, maxLength=500)
        self.typed.setAccessibleName("Answer")
        control(narrow(self.typed, 190))
        self.typed.textEdited.connect(lambda text: session.set_answer(text if text.strip() else None))
        self.setLayout(row(*self.buttons, self.typed, STRETCH))
        session.analysis_changed.connect(self._refresh)
        session.answer_changed.connect(self._refresh)
        self._refresh()

    def _pick(self, index: int) -> None:
        self._session.set_answer(self._shown[index].answer)

    def _refresh(self) -> None:
        analysis = self._session.analysis
        answer = self._session.answer
        self._shown = analysis.predictions if analysis else ()
        for index, choice in enumerate(self.buttons):
            choice.setVisible(index < len(self._shown))
        for choice, prediction in zip(self.buttons, self._shown, strict=False):
            word = self.fontMetrics().elidedText(visible(prediction.answer.text), Qt.TextElideMode.ElideRight, 110)
            choice.setText(f"{without_mnemonics(word)}  {percent(prediction.probability)}")
            is_traced = prediction.answer == (answer or self._shown[0].answer)
            choice.setChecked(is_traced or prediction.answer.text == f" {answer}")
        text = self._as_typed(answer)
        if text.strip() != self.typed.text().strip():
            self.typed.setText(text)

    def _as_typed(self, answer: Answer | str | None) -> str:
        """A clicked answer that has left the list is still the one traced, so it stays in view."""
        if not isinstance(answer, Answer):
            return answer or ""
        is_listed = any(prediction.answer == answer for prediction in self._shown)
        return "" if is_listed else answer.text.strip()
