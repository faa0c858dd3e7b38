"""The examples by topic, each marked by whether the open model knows it."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QFrame, QGridLayout, QWidget

from inspector.engine.requests.prompting import Recall, RecallRequest
from inspector.facts.examples import Example, examples
from inspector.facts.fact import Fact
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
        self.known: dict[Example, Recall | None] = {}
        self._asked: object = None  # the weights that `known` is about
        self.buttons = {example: button("", partial(self._choose, example), "line") for example in examples()}
        self.legend = label(role="muted", wrap=True)
        grid = QGridLayout()
        for at, (topic, own) in enumerate(groupby(examples(), lambda example: example.topic)):
            lines = column(label(topic, "heading"), *(self.buttons[example] for example in own), STRETCH)
            lines.setSpacing(0)
            grid.addLayout(lines, at // 2, at % 2)
        grid.setSpacing(12)
        self._content = fill(QWidget(), grid)
        frame = QFrame()
        frame.setProperty("role", "popup")
        fill(self, column(fill(frame, column(scrolling(self._content), self.legend), margin=12)))
        session.analysis_changed.connect(self._ask)  # it may be opened before the model is
        self._take([])

    def open_under(self, anchor: QWidget) -> None:
        corner = anchor.mapToGlobal(anchor.rect().bottomRight())
        window = anchor.window().geometry()
        size = self._content.sizeHint()
        self.resize(
            min(size.width() + theme.scaled(130), window.width()),
            min(size.height() + theme.scaled(60), window.bottom() - corner.y()),
        )
        self.move(max(corner.x() - self.width(), window.left()), corner.y() + 2)
        self.show()
        current = next((example for example in examples() if example.prompt == self._session.text), examples()[0])
        self.buttons[current].setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self._ask()

    def _ask(self) -> None:
        if self.isVisible() and self._session.is_ready and (self._asked != self._session.weights or not self.known):
            self._asked = self._session.weights
            self._take([])
            facts = tuple(Fact(example.prompt, example.answer, example.subject) for example in examples())
            self._session.runner.submit(WorkerTask(Lane.GALLERY, RecallRequest(facts=facts), on_done=self._take))

    def _take(self, recalls: Sequence[Recall | None]) -> None:
        self.known = dict(zip(examples(), recalls, strict=False))
        for example in examples():
            self._mark(example, self.known.get(example))
        if not recalls:
            self.legend.setText("The facts that the open model knows will be marked.")
            return
        count = sum(recall.said for recall in recalls if recall)
        name = display_name(self._session.weights.model)
        self.legend.setText(
            f"✓ marks the {count} of {len(recalls)} that {name} completes with the right answer, and its probability."
        )

    def _mark(self, example: Example, recall: Recall | None) -> None:
        line = self.buttons[example]
        sentence = f"{example.prompt} {example.answer}"
        if recall is None:
            line.setText(f"·  {sentence}")
            line.setAccessibleDescription("")
        else:
            line.setText(f"{'✓' if recall.said else '✗'}  {sentence} ({percent(recall.probability)})")
            line.setAccessibleDescription("Known" if recall.said else "Not known")
        theme.mark(line, "unknown" if recall and not recall.said else "")

    def _choose(self, example: Example) -> None:
        self.hide()
        self._session.choose_example(example)
