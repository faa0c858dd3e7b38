"""The examples by topic, each marked by whether the open model knows it."""

from functools import partial
from itertools import groupby

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QFrame, QGridLayout, QWidget

from inspector.facts.examples import Example, examples
from inspector.formatting import percent
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.style import theme
from inspector.gui.widgets.basic import STRETCH, button, column, fill, label, scrolling
from inspector.models.catalog import display_name


class Gallery(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self._session = session
        self.setAccessibleName("Examples")
        self.known: dict[Example, tuple[bool, float] | None] = {}
        self._asked: object = None  # the weights that `known` is about
        self.buttons = {each: button("", partial(self._choose, each), "line") for each in examples()}
        self.legend, grid = label(role="muted", wrap=True), QGridLayout()
        for at, (topic, own) in enumerate(groupby(examples(), lambda each: each.topic)):
            lines = column(label(topic, "heading"), *(self.buttons[each] for each in own), STRETCH)
            lines.setSpacing(0)
            grid.addLayout(lines, at // 2, at % 2)
        grid.setSpacing(12)
        self._content, frame = fill(QWidget(), grid), QFrame()
        frame.setProperty("role", "popup")
        fill(self, column(fill(frame, column(scrolling(self._content), self.legend), margin=12)))
        session.reading_changed.connect(self._ask)  # it may be opened before the model is
        self._take([])

    def open_under(self, anchor: QWidget) -> None:
        corner, window = anchor.mapToGlobal(anchor.rect().bottomRight()), anchor.window().geometry()
        size = self._content.sizeHint()
        self.resize(
            min(size.width() + theme.scaled(130), window.width()),
            min(size.height() + theme.scaled(60), window.bottom() - corner.y()),
        )
        self.move(max(corner.x() - self.width(), window.left()), corner.y() + 2)
        self.show()
        self.buttons[next((each for each in examples() if each.prompt == self._session.text), examples()[0])].setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self._ask()

    def _ask(self) -> None:
        if self.isVisible() and self._session.is_ready and (self._asked != self._session.weights or not self.known):
            self._asked = self._session.weights
            self._take([])
            self._session.runner.submit(
                WorkerTask(Lane.GALLERY, lambda backend: backend.knows(examples()), on_done=self._take)
            )

    def _take(self, replies: list[tuple[bool, float] | None]) -> None:
        self.known = dict(zip(examples(), replies, strict=False))
        for example, each in self.buttons.items():
            reply = self.known.get(example)
            mark, chance = ("✓" if reply[0] else "✗", f" ({percent(reply[1])})") if reply else ("·", "")
            each.setText(f"{mark}  {example.prompt} {example.answer}{chance}")
            each.setAccessibleDescription("" if reply is None else "Known" if reply[0] else "Not known")
            theme.mark(each, "unknown" if reply and not reply[0] else "")
        count, name = sum(bool(each and each[0]) for each in replies), display_name(self._session.weights.model)
        known = (
            f"✓ marks the {count} of {len(replies)} that {name} completes with the right answer, and its probability."
        )
        self.legend.setText(known if replies else "The facts that the open model knows will be marked.")

    def _choose(self, example: Example) -> None:
        self.hide()
        self._session.choose_example(example)
