"""An editor of one module, and a line in the list, is all that the window needs."""

import pytest
from PySide6.QtWidgets import QFileDialog

from inspector.benchmarks.spec import TaskSpec
from inspector.gui.widgets.basic import Advanced
from tests import tiny
from tests.gui.steps import run
from tests.support.toy_editor import Nudge


@pytest.fixture
def user(toy_editor, user):
    """The editor is listed before the window is built."""
    return user


def set_strength(user, tab, strength):
    user.window.show_page(tab)
    user.click(tab.findChild(Advanced))
    (field,) = tab.settings.editor.controls.values()
    assert (field.isVisible(), field.accessibleName(), field.placeholderText()) == (True, "Strength", "5.0")
    user.type(field, str(strength))


def next_tokens(user):
    user.settle()
    return user.session.analysis.predictions


def test_an_edit_is_made_shown_undone_saved_and_loaded(user, lm, name, monkeypatch):
    tab, buttons = user.edit_tab, user.edit_tab.stack.buttons
    original = next_tokens(user)
    assert Nudge.about.split("'")[0] in tab.method.toolTip()
    tab.method.setCurrentText("Nudge")
    set_strength(user, tab, 40)

    result = user.edit("golf")
    expected = lm.edit(tiny.PROMPT, "golf", method="nudge", settings={"strength": 40}, keep_harmful=True)
    assert result.edit.digest == expected.edit.digest
    _, how, changed = tab.stack.edits.item(0).text().split("\n")
    assert (how.startswith("Nudge at layer 3"), changed) == (True, "With strength: 40.0")
    assert [tile.figure.text() for tile in tab.card.tiles] == list(map(str, lm.card().grades))
    (shown,) = user.compared()
    (written,) = lm.compare([tiny.PROMPT])
    assert (shown.before, shown.after) == (written.before, written.after)
    edited = next_tokens(user)
    assert edited == lm.predict(tiny.PROMPT) != original

    path = name("edits.safetensors")
    user.click(buttons["Save…"])
    user.settle()
    user.click(buttons["Undo"])
    assert next_tokens(user) == original
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    user.click(buttons["Open…"])
    assert next_tokens(user) == edited
    assert tab.stack.edits.item(0).text().endswith(changed)


def test_its_edit_and_its_setting_are_there_next_time(user, start):
    user.edit_tab.method.setCurrentText("Nudge")
    set_strength(user, user.edit_tab, 40)
    user.edit("golf")
    edited = next_tokens(user)
    user.close()

    later = start(None)
    later.wait(lambda: later.session.state.edits)
    assert next_tokens(later) == edited
    assert later.edit_tab.settings.editor.controls["strength"].text() == "40.0"


def test_it_is_compared_with_the_others(user):
    page = user.edit_tab.comparison
    user.window.show_page(page)
    user.type(user.edit_tab.target, "golf")
    for method, check in page.methods.items():
        check.setChecked(method == "nudge")
    run(user, page)
    assert [(trial.title, trial.problem) for trial in page.result.attempts] == [("Nudge", "")]


def test_it_is_benchmarked_with_its_setting(user, tab, lm):
    tab.tasks.add(TaskSpec("edit-records"), "Starter")
    for method, check in tab.editors.methods.items():
        check.setChecked(method == "nudge")
    assert (tab.editors.methods["nudge"].isVisible(), tab.editors.methods["nudge"].toolTip()) == (True, Nudge.about)
    set_strength(user, tab, 500)
    assert (tab.changed_settings.isVisible(), tab.changed_settings.text()) == (True, "Nudge with strength: 500.0.")
    tab.settings.sample.setValue(2)
    tab.settings.generations.setValue(0)
    run(user, tab)
    _, line = tab.editing.scores.rows
    expected = lm.bench("edit-records", method="nudge", settings={"strength": 500.0}, sample=2, generations=0)
    assert (line.name, line.result.run.key) == ("Nudge, strength 500.0", expected.run.key)
