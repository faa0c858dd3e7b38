"""Offers to train an editor that is chosen but not trained yet."""

from collections.abc import Callable, Iterable

from PySide6.QtWidgets import QWidget

from inspector.editing.methods.registry import EDITORS, editor_title
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import Notice, button, row


class TrainOffer(QWidget):
    def __init__(self, session: Session, chosen: Callable[[], Iterable[str]]) -> None:
        """Call `refresh` when the editors that `chosen` gives have changed."""
        super().__init__()
        self._session = session
        self._chosen = chosen
        self.method = ""  # the one that is offered
        self.notice = Notice()
        self.train = button("Train…", lambda: session.training_wanted.emit(self.method))
        self.setLayout(row(self.notice, self.train, stretch=self.notice))
        session.state_changed.connect(self.refresh)
        self.hide()

    def refresh(self) -> None:
        ready = self._session.state.editors or EDITORS  # until a model is open, nothing is known to be missing
        untrained = [method for method in self._chosen() if method in EDITORS and method not in ready]
        self.method = untrained[0] if untrained else ""
        if untrained:
            self.notice.say(f"{editor_title(self.method)} is not trained for this model.", "warning")
        self.setVisible(bool(untrained))
