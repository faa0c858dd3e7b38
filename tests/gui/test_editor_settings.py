"""The form that is made from an editor's options, and the jobs that use it."""

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtWidgets import QFileDialog, QSpinBox

from inspector import Fact
from inspector.editing.methods.registry import EDITORS, editor_named
from inspector.workspace.state import EditChoices
from tests import tiny
from tests.gui.steps import run


@pytest.fixture
def form(user):
    user.window.show_page(user.edit_tab)
    user.edit_tab.settings.show()
    return user.edit_tab.settings.editor


def chosen(user, method=None):
    return user.session.form.state.edit.choices.editor(method)


def test_every_setting_of_every_editor_is_changed_kept_and_set_back(user, form, start):
    for method, editor in EDITORS.items():
        form.show_editor(method)
        assert list(form.controls) == list(editor.options())
        for name, control in form.controls.items():
            if isinstance(control, QSpinBox):
                control.stepUp()
            elif name == "statistics":
                control.setCurrentText("None")
            else:
                control.setText(str((editor().settings[name] or 1) * 1.125))
        assert list(chosen(user, method).changed_settings) == list(editor.options())
    expected = {method: chosen(user, method) for method in EDITORS}
    user.close()

    later = start(None)
    later.wait(lambda: later.session.is_ready)
    assert {method: chosen(later, method) for method in EDITORS} == expected
    form = later.edit_tab.settings.editor
    assert (form.controls["steps"].value(), form.controls["kl_weight"].text()) == (26, "0.0703125")
    form.reset.click()
    assert (chosen(later), chosen(later, "memit")) == (editor_named(), expected["memit"])
    for shown in form, later.window.bench_tab.settings.editor:
        assert (shown.controls["steps"].value(), shown.controls["layer"].text()) == (25, "Default (1)")
        assert not shown.reset.isEnabled()


@pytest.mark.parametrize("text", ["lots", "-1", "nan"])
def test_a_value_that_is_not_valid_is_refused_not_replaced(user, form, text):
    user.type(form.controls["kl_weight"], text)
    assert form.notice.text().startswith("The weight of the KL after the subject must be")
    user.start_edit("golf")
    user.settle()
    assert (user.edit_tab.notice.text(), user.session.state.edits) == (form.notice.text(), ())
    user.type(form.controls["kl_weight"], "")
    assert (form.notice.isVisible(), chosen(user)) == (False, editor_named())


def test_what_does_not_fit_from_a_workspace_is_said_and_can_be_set_back(user, form):
    user.session.form.set("edit.choices", EditChoices(options={"rome": {"steps": "many", "layer": 10**30}, "new": {}}))
    assert "must be" in form.notice.text()
    user.click(form.reset)
    assert (form.notice.isVisible(), chosen(user)) == (False, editor_named())


def test_cancelling_the_choice_of_a_file_keeps_the_value(user, form, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: ("", ""))
    box = form.controls["statistics"]
    for text in "None", "A text file…":
        box.setCurrentText(text)
        box.activated.emit(box.currentIndex())
    assert (box.currentText(), chosen(user).statistics) == ("None", "none")


def test_another_model_gets_its_own_layer_but_the_other_settings(user, form, tmp_path):
    form.controls["layer"].setValue(2)
    form.controls["steps"].setValue(3)
    user.type(user.bar.model_bar.picker.lineEdit(), str(tiny.save(tmp_path / "other", "llama")), enter=True)
    user.settle()
    assert chosen(user).changed_settings == {"steps": 3}
    assert form.controls["layer"].text().startswith("Default")


def test_many_facts_use_the_settings_of_their_own_editor(user, form):
    tab = user.edit_tab
    form.controls["steps"].setValue(9)
    tab.show_page(tab.many)
    assert form.method.currentData() == tab.many.method.currentData() == "memit"
    form.controls["steps"].setValue(2)
    assert tab.many.changed_settings.text() == "MEMIT with number of steps: 2."
    tab.many._append([Fact("So Rome is in", "Asia")])
    user.click(tab.many.apply)
    user.settle()
    assert tab.result.provenance.request.editor == editor_named("memit", steps=2)


def test_a_compared_edit_is_applied_with_the_settings_that_it_was_tried_with(user, form):
    page = user.edit_tab.comparison
    user.window.show_page(page)
    user.type(user.edit_tab.target, "golf")
    for method, check in page.methods.items():
        check.setChecked(method == "rome")
    form.controls["steps"].setValue(2)
    run(user, page)
    assert "ROME was tried with number of steps: 2." in page.view.toPlainText()
    user.click(form.reset)
    page.view.anchorClicked.emit(QUrl("rome"))
    user.settle()
    assert user.edit_tab.result.edit.digest == page.result.attempts[0].card.edit.digest


def test_ticking_an_editor_to_compare_shows_its_settings(user, form):
    page = user.edit_tab.comparison
    user.window.show_page(page)
    page.methods["kn"].click()
    assert (page.methods["kn"].isChecked(), form.method.currentData()) == (False, "rome")
    page.methods["kn"].click()
    assert "threshold" in form.controls


def test_a_sweep_takes_all_settings_but_the_layer(user, form):
    page = user.edit_tab.sweep
    user.type(user.bar.text, "France is in")
    user.window.show_page(page)
    user.type(user.edit_tab.target, "Asia")
    page.every.setValue(4)
    form.controls["layer"].setValue(2)
    efficacies = []
    for steps in 1, 4:
        form.controls["steps"].setValue(steps)
        run(user, page)
        assert page.result.layers == (0,)
        efficacies.append(page.result.grids["efficacy"][0, 0])
    assert efficacies[0] < efficacies[1]
