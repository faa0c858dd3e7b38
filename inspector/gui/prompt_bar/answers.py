"""The likeliest next tokens, and the answer that is clicked among them or typed."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from inspector.formatting import percent, visible
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import STRETCH, button, control, narrow, row
from inspector.text.prompts import Answer, Prediction

COUNT = 5


class Answers(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: tuple[Prediction, ...] = ()
        self.buttons = [button("", partial(self._pick, index), tip="Trace this answer") for index in range(COUNT)]
        for each in self.buttons:
            each.setCheckable(True)
        self.typed = QLineEdit(placeholderText="or type an answer", clearButtonEnabled=True, maxLength=500)
        self.typed.setAccessibleName("Answer")
        control(narrow(self.typed, 190))
        self.typed.textEdited.connect(lambda text: session.set_answer(text if text.strip() else None))
        self.setLayout(row(*self.buttons, self.typed, STRETCH))
        session.reading_changed.connect(self._refresh)
        session.answer_changed.connect(self._refresh)
        self._refresh()

    def _pick(self, index: int) -> None:
        self._session.set_answer(self._shown[index].answer)

    def _refresh(self) -> None:
        reading, answer = self._session.reading, self._session.answer
        self._shown = reading.predictions if reading else ()
        for index, each in enumerate(self.buttons):
            each.setVisible(index < len(self._shown))
        for each, prediction in zip(self.buttons, self._shown, strict=False):
            word = self.fontMetrics().elidedText(visible(prediction.answer.text), Qt.TextElideMode.ElideRight, 110)
            each.setText(f"{word.replace('&', '&&')}  {percent(prediction.probability)}")
            each.setChecked(
                prediction.answer == (answer or self._shown[0].answer) or prediction.answer.text == f" {answer}"
            )
        # A clicked answer that has left the list is still the one traced, so it stays in view.
        listed = any(prediction.answer == answer for prediction in self._shown)
        text = "" if answer is None or listed else answer.text.strip() if isinstance(answer, Answer) else answer
        if text.strip() != self.typed.text().strip():
            self.typed.setText(text)
