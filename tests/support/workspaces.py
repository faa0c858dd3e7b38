"""Workspace files, and the scripts that are copied from them."""

import contextlib
import io
import sqlite3

from tests.conftest import RELEASED


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def version_1_workspace(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript((RELEASED / "workspace_v1.sql").read_text(encoding="utf-8"))
    return path


def run_script(code):
    """Its variables. It must print something."""
    names = {}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    assert printed.getvalue()
    return names
