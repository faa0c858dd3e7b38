"""Working the real window from a script."""

import argparse
import gc
import os
import tempfile
import time
from contextlib import contextmanager
from unittest import mock

from PySide6.QtWidgets import QApplication

from inspector.gui.app import open_window

QUIET_SECONDS = 0.6  # longer than any pause after typing


def application():
    return QApplication.instance() or QApplication([])


@contextmanager
def home(folder=None):
    """The program's own folders, by default new and empty."""
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, LM_INSPECTOR_HOME=str(folder or empty)):
        yield


@contextmanager
def opened(model):
    application()
    gc.disable()  # as in the application
    window = open_window(model, "cpu")
    try:
        yield window
    finally:
        window.close()
        window.session.runner.worker.wait()
        window.deleteLater()


def until(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.005)


def wait(window, condition=lambda: True):
    """Until the condition holds and the worker has been idle for a while."""
    last_busy = time.monotonic()
    while time.monotonic() - last_busy < QUIET_SECONDS:
        QApplication.processEvents()
        time.sleep(0.01)
        if window.session.runner.is_busy() or not condition():
            last_busy = time.monotonic()


def screenshot_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--home", help="an LM_INSPECTOR_HOME to use in place of an empty one")
    parser.add_argument("--last", metavar="NAME", help="stop after this picture")
    return parser
