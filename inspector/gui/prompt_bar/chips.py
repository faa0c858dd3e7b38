"""The prompt's tokens as chips, on which the subject is shown and chosen."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from inspector.formatting import visible
from inspector.gui.style import theme
from inspector.text.prompts import Prompt

PADDING = 7
GAP = 2  # between the tokens of one word
WORD_GAP = 6


class TokenChips(QWidget):
    subject_chosen = Signal(object)  # a span of characters
    laid_out = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Subject")
        self.setToolTip("Drag across the subject's tokens. With the keyboard: ← and → move, and Shift extends.")
        self.prompt: Prompt | None = None
        self.boxes: list[QRectF] = []
        # The ends of the selection, as token indices that leave out a start token, which comes and goes.
        self._ends: tuple[int, int] | None = None
        self._dragging = False
        self._lay_out()
        theme.events.changed.connect(self._lay_out)

    @property
    def row_height(self) -> int:
        return self.fontMetrics().height() + 10

    def show_prompt(self, prompt: Prompt | None) -> None:
        self.prompt = prompt
        if prompt is None or prompt.subject_chars is None:
            self._ends = None
        elif not self._dragging:
            start, end = prompt.subject_span
            ends = start - self._shift, end - 1 - self._shift
            self._ends = self._ends if self._ends == ends[::-1] else ends
        self.setAccessibleDescription(prompt.subject if prompt else "")
        self._lay_out()

    @property
    def _shift(self) -> int:
        return int(self.prompt is not None and self.prompt.has_start_token)

    def _lay_out(self) -> None:
        self.boxes = []
        x = 1
        y = 1
        for token in self.prompt.tokens if self.prompt else ():
            width = self.fontMetrics().horizontalAdvance(visible(token)) + 2 * PADDING
            if x > 1:
                x += WORD_GAP if token[:1].isspace() else GAP
            if x > 1 and x + width >= self.width():
                x = 1
                y += self.row_height
            self.boxes.append(QRectF(x, y, width, self.row_height - 3))
            x += width
        self.setFixedHeight(y + self.row_height - 1)
        self.laid_out.emit()
        self.update()

    def _select(self, anchor: int, moving: int) -> None:
        last = len(self.boxes) - 1 - self._shift
        self._ends = min(max(anchor, 0), last), min(max(moving, 0), last)
        self.update()

    def _commit(self) -> None:
        if self.prompt and self._ends:
            chars = self.prompt.chars_of(min(self._ends) + self._shift, max(self._ends) + self._shift)
            if chars:
                self.subject_chosen.emit(chars)
            elif not self.hasFocus():  # blanks are no subject, but the keyboard may pass over them
                self.show_prompt(self.prompt)

    def _nearest(self, point: QPointF) -> int:
        def distance(box: QRectF) -> tuple[float, float]:
            return abs(box.center().y() - point.y()), max(box.left() - point.x(), point.x() - box.right())

        return min(range(len(self.boxes)), key=lambda index: distance(self.boxes[index])) - self._shift

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.boxes and event.button() == Qt.MouseButton.LeftButton:
            index = self._nearest(event.position())
            extending = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self._dragging = True
            self._select(self._ends[0] if extending and self._ends else index, index)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragging and self._ends:
            self._select(self._ends[0], self._nearest(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragging:
            self._dragging = False
            self._commit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        far = len(self.boxes)
        steps = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1, Qt.Key.Key_Home: -far, Qt.Key.Key_End: far}
        if not self.boxes or event.key() not in steps:
            super().keyPressEvent(event)
            return
        anchor, moving = self._ends or (0, -1)
        moving += steps[Qt.Key(event.key())]
        self._select(anchor if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else moving, moving)
        self._commit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._lay_out()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.show_prompt(self.prompt)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for index, box in enumerate(self.boxes):
            assert self.prompt is not None
            position = index - self._shift
            is_start_token = position < 0
            has_cursor = self.hasFocus() and position == (self._ends or (0, 0))[1]
            if self._ends and min(self._ends) <= position <= max(self._ends):
                paper = theme.now.accent
                outline = theme.now.accent
                ink = theme.now.surface
            else:
                paper = theme.now.surface
                outline = theme.now.border
                ink = theme.now.muted if is_start_token else theme.now.text
            dashes = Qt.PenStyle.DashLine if is_start_token else Qt.PenStyle.SolidLine
            painter.setPen(QPen(QColor(theme.now.text if has_cursor else outline), 2 if has_cursor else 1, dashes))
            painter.setBrush(QColor(paper))
            painter.drawRoundedRect(box.translated(0.5, 0.5), 4, 4)
            painter.setPen(QColor(ink))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, visible(self.prompt.tokens[index]))
