"""All that is typed or chosen comes back, and so does each model's stack of edits."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QAbstractSpinBox, QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QWidget

import inspector
from inspector.benchmarks.spec import TaskSpec
from inspector.facts.fact import Fact
from inspector.gui.widgets.dialogs import SourceBox
from inspector.gui.widgets.editor_settings import EditorSettings
from tests import tiny
from tests.support.workspaces import sql, version_1_workspace

# These point into a result or a prompt, or are kept with the results.
NOT_SETTINGS = {"Token", "Run", "Model and records", "Adapted from", "Measure", "Cohort", "Seeds", "Old answer"}


def controls(window):
    """Without those of the editors' settings, which come and go with the editor on show."""
    kinds = QAbstractSpinBox | QCheckBox | QComboBox | QLineEdit | QPlainTextEdit
    tabs = window.trace_tab, window.edit_tab, window.bench_tab
    forms = window.findChildren(EditorSettings)
    return [
        control
        for tab in tabs
        for control in tab.findChildren(QWidget)
        if isinstance(control, kinds)
        and not isinstance(control.parent(), kinds)
        and control.accessibleName() not in NOT_SETTINGS
        and not any(form.isAncestorOf(control) for form in forms)
    ]


def shown(control):
    match control:
        case QCheckBox():
            return control.text(), control.isChecked()
        case QComboBox():
            return control.accessibleName(), control.currentText()
        case QPlainTextEdit():
            return control.accessibleName(), control.toPlainText()
    return control.accessibleName(), control.text()


def change(control):
    match control:
        case QCheckBox():
            control.toggle()
        case QComboBox() if isinstance(control, SourceBox):
            control.choose("/data/mine.csv")
        case QComboBox():
            control.setCurrentIndex((control.currentIndex() + 1) % control.count())
        case QPlainTextEdit():
            control.setPlainText("Oslo")
        case QLineEdit():
            control.setText("Oslo")
        case _:
            control.stepBy(-1 if control.value() == control.maximum() else 1)


def test_every_control_of_every_page_comes_back(user, start):
    for control in controls(user.window):
        change(control)
    for control in user.edit_tab.settings.editor.controls.values():
        change(control)
    choices = user.session.form.state.edit.choices
    assert choices.options
    expected = list(map(shown, controls(user.window)))
    assert len(expected) > 50
    user.close()
    later = start(None)
    later.settle()
    assert list(map(shown, controls(later.window))) == expected
    assert later.session.form.state.edit.choices == choices


def test_facts_probes_an_old_answer_data_and_models_come_back(user, start, tmp_path):
    edit, bench = user.edit_tab, user.window.bench_tab
    QGuiApplication.clipboard().setText("prompt\tsubject\ttarget\nSo Rome is in\tRome\tAsia\n")
    edit.many.paste()
    user.window.show_page(edit.probes)
    user.settle()
    edit.probes.table.item(0, 1).setText("My own wording")
    user.window.activateWindow()
    edit.probes.true.setFocus()
    user.wait(edit.probes.true.hasFocus)
    user.type(edit.probes.true, "Europe")  # and closed without leaving the field
    mine = TaskSpec("perplexity", text="Rome is old.")
    bench.tasks.add(mine, "Mine")
    bench.models.add(other := str(tiny.save(tmp_path / "other", seed=1)))
    bench.models.list.item(0).setCheckState(Qt.CheckState.Unchecked)
    user.close()

    later = start(None)
    edit, bench = later.edit_tab, later.window.bench_tab
    later.window.show_page(edit.probes)
    later.settle()
    assert [(fact.prompt, fact.target) for fact in edit.many.facts] == [("So Rome is in", "Asia")]
    assert (edit.probes.table.text(0, 1), edit.probes.true.text()) == ("My own wording", "Europe")
    assert (bench.tasks.specs, bench.models.names) == ([mine], [other])

    later.window.documents.new()
    assert edit.many.facts == []
    assert mine not in [selection for _, selection in bench.tasks.leaves]


def test_own_data_and_models_can_be_taken_off_their_lists(user, tab):
    tab.tasks.add(TaskSpec("perplexity", text="Rome is old."), "Mine", ticked=False)
    tab.models.add("someone/else")
    tab.models.list.item(1).setCheckState(Qt.CheckState.Unchecked)
    for menu in tab.tasks.menu, tab.models.menu:
        next(action for action in menu.actions() if action.text().startswith("Remove")).trigger()
    user.close()
    saved = user.session.workspace.path.read_bytes()
    assert b"Rome is old." not in saved
    assert b"someone/else" not in saved


def test_a_stack_outlasts_a_start_with_another_model(user, start, folder, tmp_path):
    digest = user.edit("golf").edit.digest
    user.close()
    between = start(tiny.save(tmp_path / "other", seed=1))
    between.settle()
    assert between.session.state.edits == ()
    between.close()
    later = start(folder)
    later.settle()
    assert later.session.state.live == (digest,)


def test_a_stack_that_cannot_be_put_back_is_not_lost(user, start, monkeypatch):
    def refuse(*_):
        raise inspector.InspectorError("There is not enough memory.")

    digest = user.edit("golf").edit.digest
    user.close()
    with monkeypatch.context() as patch:
        patch.setattr("inspector.editing.weight_switch.WeightSwitch.updated_weight", refuse)
        between = start(None)
        between.settle()
        assert "not enough memory" in between.window.notice.text()
        between.close()
    later = start(None)
    later.settle()
    assert [edit.digest for edit in later.session.state.edits] == [digest]


def test_each_model_gets_its_own_stack_back_in_one_session(user, folder, tmp_path):
    picker, stacks = user.bar.model_bar.picker, {}
    for model in folder, tiny.save(tmp_path / "other", seed=1):
        picker.open_model(str(model))
        user.settle()
        stacks[model] = (user.edit("golf").edit.digest,)
    for model, stack in stacks.items():
        picker.open_model(str(model))
        user.settle()
        assert user.session.state.live == stack


def test_a_second_window_does_not_take_the_next_start(user, start, folder):
    digest = user.edit("golf").edit.digest
    second = start(folder)
    second.settle()
    second.close()
    user.close()
    later = start(None)
    later.settle()
    assert (later.session.workspace.path, later.session.state.live) == (user.session.workspace.path, (digest,))


def test_a_version_1_workspace_is_read_whole_and_becomes_version_2_when_written(user, tmp_path):
    path = version_1_workspace(tmp_path / "old.lmspace")
    before = path.read_bytes()
    old = inspector.read_workspace(path)
    assert (len(old.entries), old.damaged, path.read_bytes()) == (5, [], before)
    assert (old.state.typed.prompt, old.state.typed.target, len(old.state.digests)) == ("So Rome is in", "golf", 1)

    user.window.opener.open(path)
    user.settle()
    QGuiApplication.clipboard().setText("prompt\tsubject\ttarget\nSo Rome is in\tRome\tAsia\n")
    user.edit_tab.many.paste()
    user.close()
    new = inspector.read_workspace(path)
    assert sql(path, "PRAGMA user_version") == [(2,)]
    assert (new.state.digests, new.state.typed) == (old.state.digests, old.state.typed)
    assert new.entries.keys() >= old.entries.keys()
    assert [Fact(fact.prompt, fact.target) for fact in new.state.edit.many_facts] == [Fact("So Rome is in", "Asia")]
