"""Offers to train an editor that is chosen but not trained yet."""

from collections.abc import Callable, Iterable

from PySide6.QtWidgets import QWidget

from inspector.editing.methods.registry import METHODS
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import Notice, button, row


class TrainOffer(QWidget):
    def __init__(self, session: Session, chosen: Callable[[], Iterable[str]]) -> None:
        """Call `refresh` when the editors that `chosen` gives have changed."""
        super().__init__()
        self._session, self._chosen, self.method = session, chosen, ""
        self.notice = Notice()
        self.train = button("Train…", lambda: session.training_wanted.emit(self.method))
        self.setLayout(row(self.notice, self.train, stretch=self.notice))
        session.state_changed.connect(self.refresh)
        self.hide()

    def refresh(self) -> None:
        ready = self._session.state.editors or METHODS
        self.method = next((each for each in self._chosen() if each in METHODS and each not in ready), "")
        self.notice.say(self.method and f"{METHODS[self.method]} is not trained for this model.", "warning")
        self.setVisible(bool(self.method))
