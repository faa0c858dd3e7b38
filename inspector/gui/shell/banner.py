"""The window's own line of messages, for what belongs to no page."""

from collections.abc import Callable

from PySide6.QtCore import QTimer

from inspector.errors import InspectorError
from inspector.gui.widgets.basic import Notice

SUCCESS_MS = 6000


class Banner(Notice):
    """A success fades, and a problem stays."""

    def __init__(self) -> None:
        super().__init__()
        self._fading = QTimer(self, singleShot=True, interval=SUCCESS_MS)
        self._fading.timeout.connect(self.hide)

    def confirm(self, message: str) -> None:
        self.say(message, "success")
        self._fading.start()

    def complain(self, problem: str) -> None:
        self._fading.stop()
        self.say(problem)

    def attempt(self, action: Callable[[], object], success: str = "") -> bool:
        self.say("")
        try:
            action()
        except InspectorError as error:
            self.complain(str(error))
            return False
        if success:
            self.confirm(success)
        return True
