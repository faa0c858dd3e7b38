"""Starting and ending the application."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.shell import preferences
from inspector.gui.style import theme
from inspector.gui.window import MainWindow
from inspector.storage.paths import APP_ID, log_path, resource
from inspector.workspace.files import SUFFIX

log = logging.getLogger("inspector")


def keep_log() -> None:
    """Of jobs and errors. It holds no prompt, unless the traceback of a bug quotes one."""
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    logging.basicConfig(level=logging.WARNING, handlers=[terminal])
    log.setLevel(logging.INFO)
    with suppress(OSError):  # the window works without one
        log_path().parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(log_path(), maxBytes=1_000_000, backupCount=1, encoding="utf-8")
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        log.addHandler(handler)
    sys.excepthook = lambda *error: log.error("Unexpected error", exc_info=error)
    log.info("Started with Python %s on %s", sys.version.split()[0], sys.platform)


def open_window(model: str | None = None, device: str | None = None, files: Sequence[Path] = ()) -> MainWindow:
    """Show the window, and only then let the worker import torch and open the model."""
    theme.apply(preferences.chosen_theme(), large=False)
    session = Session(device)
    with theme.styled_afterwards():
        window = MainWindow(session)
    workspace = next((path for path in files if path.suffix == SUFFIX), None)
    window.documents.start(model, workspace)
    if workspace:
        window.show_page(window.workspace_tab)
    window.show()
    for path in files:
        if path is not workspace:
            window.opener.open(path)
    QApplication.processEvents()
    session.runner.worker.start()
    return window


def run(model: str | None = None, device: str | None = None, files: Sequence[Path] = ()) -> int:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise InspectorError("There is no display to open the window on. The commands in --help work without one.")
    gc.disable()  # a collection in the worker could destroy the window's objects in the wrong thread
    keep_log()
    application = QApplication(sys.argv[:1])
    application.setApplicationName("LM Inspector")
    application.setDesktopFileName(APP_ID)
    application.setWindowIcon(QIcon(str(resource("icon.svg"))))
    window = open_window(model, device, files)
    worker = window.session.runner.worker

    collector = GarbageCollector(interval=1)  # its timer also lets Python handle Ctrl+C
    collector.timer.stop()  # until the worker has frozen its imports, which would make collections slow
    worker.ready.connect(collector.timer.start)
    for ending in signal.SIGINT, signal.SIGTERM:
        signal.signal(ending, lambda *_: QTimer.singleShot(0, window.close))
    status = application.exec()
    worker.stop()
    worker.wait()
    return status
