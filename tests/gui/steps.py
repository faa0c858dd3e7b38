"""Things that several tests do in the window."""

from PySide6.QtWidgets import QApplication

from tests import tiny
from tests.support.workspaces import run_script


def kinds(user):
    return [entry.kind for entry in user.session.workspace.entries.values()]


def select(user, kind):
    user.window.show_page(tab := user.window.workspace_tab)
    tab.table.selectRow(next(at for at, entry in enumerate(tab.table.rows) if entry.kind == kind))
    return tab


def copied(user):
    """Runs what Copy as Python gives, and returns its variables."""
    QApplication.clipboard().clear()
    user.window.exports.copy_code.trigger()
    code = QApplication.clipboard().text()
    assert code, user.window.notice.text()
    return run_script(code)


def choose(menu, text):
    next(action for action in menu.actions() if action.text().startswith(text)).trigger()


def run(user, tab):
    user.click(tab.run)
    user.settle()


def weights(user):
    return user.in_worker(lambda engine: tiny.weights(engine.stack.model))


def changed(user, before):
    return user.in_worker(lambda engine: [tiny.changed(engine.stack.model, before)])[0]
