import pytest
from PySide6.QtWidgets import QFileDialog

from inspector import Decoding
from tests import tiny
from tests.gui.steps import changed, weights


@pytest.mark.real
def test_the_main_job_on_gpt2(start):
    user = start("gpt2")
    user.traced()
    before = weights(user)
    user.type(user.bar.text, "In 1990, Michael Jordan played the sport of")
    trace = user.traced()
    assert (trace.prompt.subject, trace.answer.text) == ("Michael Jordan", " basketball")
    assert trace.p_clean == pytest.approx(0.3388746, abs=1e-5)

    user.click(user.trace_tab.main.card.edit)
    assert user.edit("baseball").took
    (pair,) = user.compared()
    assert (pair.before.split()[0], pair.after.split()[0].rstrip(".")) == ("basketball", "baseball")
    assert all(text.split(".")[0] in user.edit_tab.generations.view.toPlainText() for text in (pair.before, pair.after))
    assert user.bar.answers.buttons[0].text().startswith("baseball")

    user.click(user.edit_tab.stack.buttons["Undo"])
    user.settle()
    assert user.bar.answers.buttons[0].text() == "basketball  34%"
    assert not changed(user, before)


def test_the_switch_flips_the_live_weights(user):
    original, bar = weights(user), user.bar.model_bar.switch
    user.edit("golf")
    edited = weights(user)
    assert (bar.edited.text(), bar.edited.isChecked(), bar.original.isChecked()) == ("Edited (1)", True, False)
    for button, expected, name in (bar.original, original, "original"), (bar.edited, edited, "edited"):
        user.click(button)
        user.settle()
        user.window.tabs.setCurrentWidget(user.trace_tab)
        user.traced()
        assert button.isChecked()
        assert not changed(user, expected)
        assert f"{name} weights" in user.trace_tab.main.sampling.text()


def test_other_prompts_are_compared_with_the_same_seed(user, lm):
    lm.stack.push(user.edit("golf").edit)
    generations = user.edit_tab.generations
    generations.mode.setCurrentIndex(1)
    generations.seed.setValue(5)
    generations.others.setPlainText("Rome is\n\nMichael Jordan")
    assert user.compared(3)[1:] == lm.compare(["Rome is", "Michael Jordan"], Decoding(sample=True, seed=5))
    assert "background-color" in generations.view.toHtml()


def test_typing_goes_on_during_an_edit_and_cancel_changes_nothing(user, hold):
    before = weights(user)
    hold("rewrite")
    user.start_edit("golf")
    user.wait(user.edit_tab.curve.isVisible)
    user.type(user.bar.text, "Rome is in")
    user.wait(lambda: user.session.analysis and user.session.analysis.prompt.text == "Rome is in")
    assert not user.edit_tab.apply.isEnabled()
    user.click(user.window.status.cancel)
    user.settle()
    assert "Cancelled" in user.edit_tab.notice.text()
    assert not changed(user, before)


def test_errors_and_misses_show_in_place(user):
    user.edit_tab.settings.editor.controls["layer"].setValue(3)
    user.edit("New York")
    assert "did not take" in user.edit_tab.notice.text()
    user.type(user.bar.text, "the sky is")
    user.settle()
    user.start_edit("golf")
    assert "Select the subject" in user.edit_tab.notice.text()


def test_statistics_from_a_chosen_file(user, tmp_path, monkeypatch):
    (path := tmp_path / "short.txt").write_text("Too short.")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    choices = user.edit_tab.settings.editor.controls["statistics"]
    choices.setCurrentIndex(choices.count() - 1)
    choices.activated.emit(choices.currentIndex())
    user.start_edit("golf")
    user.settle()
    assert "short.txt has" in user.edit_tab.notice.text()


def test_saving_switching_models_and_opening(user, folder, tmp_path, monkeypatch):
    for dialog in "getSaveFileName", "getOpenFileName":
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(tmp_path / "edits.safetensors"), ""))
    stack, picker = user.edit_tab.stack, user.bar.model_bar.picker
    user.edit("golf")
    edited = weights(user)
    user.click(stack.buttons["Save…"])
    user.compared()

    user.type(picker.lineEdit(), str(tiny.save(tmp_path / "other", "llama")), enter=True)
    user.settle()
    assert user.session.state.info.model_type == "llama"
    assert not (user.session.state.edits or user.edit_tab.generations.comparisons or stack.restore.isVisible())
    user.click(stack.buttons["Open…"])
    user.settle()
    assert "was made for" in user.edit_tab.notice.text()

    user.type(picker.lineEdit(), str(folder), enter=True)
    user.settle()
    user.click(stack.buttons["Open…"])
    user.compared()
    assert not changed(user, edited)


def test_edits_from_another_workspace_can_be_restored(user, start, folder):
    user.edit("golf")
    edited = weights(user)
    user.close()
    later = start(folder)
    later.settle()
    later.window.documents.new()
    later.settle()
    later.window.tabs.setCurrentWidget(later.edit_tab)
    assert changed(later, edited)
    later.edit_tab.settings.keep_harmful.setChecked(True)
    later.edit("Rome")  # new work must not hide the old
    later.click(later.edit_tab.stack.buttons["Undo"])
    later.settle()
    (offer,) = later.edit_tab.stack.earlier.actions()
    assert offer.text().endswith("→ golf")
    offer.trigger()
    later.settle()
    assert not changed(later, edited)
