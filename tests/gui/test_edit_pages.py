"""The report card, the probes, many facts, the editors side by side and the sweep."""

import numpy as np
import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from inspector import Fact, Probe
from inspector.gui.edit_tab.probes import PROMPT, VERDICT
from tests import tiny
from tests.gui.steps import changed, choose, weights


@pytest.fixture
def tab(user):
    user.window.tabs.setCurrentWidget(user.edit_tab)
    settings = user.edit_tab.settings.editor
    for method in "memit", "ft", "ft+l", "rome":
        settings.show_editor(method)
        settings.controls["steps"].setValue(3)
    return user.edit_tab


def standings(tab):
    """Each listed edit has its fact, then how it was made and how it stands, then its changed settings."""
    items = map(tab.stack.edits.item, range(tab.stack.edits.count()))
    return [item.text().splitlines()[1].split(" · ")[-1] for item in items]


def test_the_card_follows_the_selected_edit_and_the_stack(user, tab, lm):
    assert not tab.card.isVisible()
    first = user.edit("golf").edit
    user.type(user.bar.text, "So New York is in")
    second = user.edit("Asia").edit
    lm.stack.push(first, second)
    assert [tile.figure.text() for tile in tab.card.tiles] == list(map(str, lm.card().grades))
    assert all(text.endswith(str(status)) for text, status in zip(standings(tab), lm.recheck(), strict=True))

    tab.stack.edits.setCurrentRow(0)
    user.settle()
    assert (user.bar.text.text(), tab.target.text()) == (tiny.PROMPT, "golf")
    assert tab.reports.card.probes == lm.card(first).probes


def test_switching_off_removing_and_undoing(user, tab):
    original = weights(user)
    user.edit("golf")
    one = weights(user)
    user.edit("Rome")
    both = weights(user)
    tab.stack.edits.item(1).setCheckState(Qt.CheckState.Unchecked)
    user.settle()
    assert not changed(user, one)
    assert (standings(tab)[1], user.bar.model_bar.switch.edited.text()) == ("switched off", "Edited (1)")
    tab.stack.edits.setCurrentRow(0)
    user.click(tab.stack.buttons["Remove"])
    user.settle()
    assert not changed(user, original)
    assert user.bar.model_bar.switch.original.isChecked()
    user.click(tab.stack.buttons["Undo"])
    user.settle()
    tab.stack.edits.item(1).setCheckState(Qt.CheckState.Checked)
    user.settle()
    assert not changed(user, both)


def test_probes_are_suggested_changed_and_kept_with_the_edit(user, tab):
    user.type(user.bar.text, "So New York is in")
    tab.show_page(tab.probes)
    user.settle()
    table, suggested = tab.probes.table, tab.probes.fact.probes
    assert table.rowCount() == len(suggested) == 9
    table.item(0, PROMPT).setText("<b>New York</b> lies in")
    user.edit("Asia")
    assert tab.reports.card.probes[0].probe == Probe("paraphrase", "<b>New York</b> lies in")
    assert table.text(0, VERDICT)[0] in "✓✗"

    choose(tab.probes.kinds, "Neighbour")
    user.type(table.focusWidget(), "Paris is in", enter=True)
    user.wait(lambda: table.text(9, VERDICT))
    table.selectRow(1)
    user.click(tab.probes.remove)
    user.settle()
    kept = user.session.state.edits[0].facts[0].probes
    assert (len(kept), kept[-1]) == (9, Probe("neighbour", "Paris is in"))

    table.item(0, PROMPT).setText("word " * 300)
    user.settle()
    assert "cannot be used" in tab.reports.problem
    user.click(tab.probes.suggest)
    user.settle()
    assert (tab.probes.fact.probes, tab.reports.problem) == (suggested, "")


def test_many_facts_from_a_file_and_the_clipboard(user, tab, lm, tmp_path, monkeypatch):
    (path := tmp_path / "facts.csv").write_text("Prompt;Subject;Target\nSo Rome is in;Rome;Asia\nRome is;Paris;x\n")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    tab.show_page(tab.many)
    assert not tab.many.apply.isEnabled()
    choose(tab.many.sources, "A file")
    user.settle()
    assert "line 3" in tab.many.notice.text()
    QGuiApplication.clipboard().setText("prompt\ttarget\nSo New York is in\tRome\r\nSo Paris is in\tgolf\n")
    choose(tab.many.sources, "Rows from")
    tab.many.table.item(1, 2).setText("France")
    tab.many.limit.setValue(2)
    assert tab.many.apply.text() == "Apply 2 facts"
    user.click(tab.many.apply)
    user.settle()
    expected = lm.edit_many(
        [Fact("So Rome is in", "Asia"), Fact("So New York is in", "France")], steps=3, keep_harmful=True
    )
    assert (tab.notice.text(), tab.result.edit.facts) == (expected.summary, expected.edit.facts)
    assert [bool(tab.many.table.text(at, 3)) for at in range(3)] == [True, True, False]


def test_editors_are_compared_and_one_is_applied(user, tab):
    before = weights(user)
    tab.show_page(tab.comparison)
    user.click(tab.comparison.run)
    assert "Type a new answer" in tab.comparison.notice.text()
    user.type(tab.target, "<b>golf")
    tab.comparison.methods["memit"].setChecked(False)
    user.click(tab.comparison.run)
    user.settle()
    assert [attempt.method for attempt in tab.comparison.result.attempts] == ["rome", "gated", "ft", "ft+l", "kn"]
    assert all(words in tab.comparison.view.toPlainText() for words in ("→ <b>golf", "Unedited", "FT+L", "Fluency"))
    assert not changed(user, before)
    tab.comparison.view.anchorClicked.emit(QUrl("ft+l"))
    user.settle()
    assert [edit.how for edit in user.session.state.edits] == ["FT+L at layer 0"]


def test_a_sweep_fills_in_and_can_be_stopped(user, tab, hold, tmp_path):
    before = weights(user)
    user.type(user.bar.text, "France is in")
    tab.show_page(tab.sweep)
    user.type(tab.target, "Asia")
    tab.sweep.every.setValue(2)
    release = hold("sweep")
    user.click(tab.sweep.run)
    user.wait(lambda: tab.sweep.result)
    user.click(tab.sweep.run)
    user.settle()
    assert "Stopped" in tab.sweep.notice.text()
    assert np.isnan(tab.sweep.result.grids["efficacy"]).all()
    release.set()
    user.click(tab.sweep.run)
    user.settle()
    assert np.isfinite(tab.sweep.result.score).all()
    assert tab.sweep.grids.panels[1].image.image.shape == (3, 2, 3)
    user.qtbot.keyClick(tab.sweep.grids, Qt.Key.Key_Right)
    assert tab.sweep.cell.text().startswith("France *, layer 2: ")
    assert not changed(user, before)

    user.type(user.bar.model_bar.picker.lineEdit(), str(tiny.save(tmp_path / "other", "llama")), enter=True)
    user.settle()
    assert not tab.sweep.grids.isVisible()


def test_an_exported_model_opens_with_the_edited_weights(user, tab, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "edited"), ""))
    user.edit("golf")
    edited = weights(user)
    for expected in "Exported to", "left alone":
        user.click(tab.stack.buttons["Export…"])
        user.settle()
        assert expected in tab.notice.text()
    user.type(user.bar.model_bar.picker.lineEdit(), str(tmp_path / "edited"), enter=True)
    user.settle()
    assert not user.session.state.edits
    assert not changed(user, edited)


def test_many_facts_shows_what_the_reader_guessed(user, tab, tmp_path):
    (path := tmp_path / "facts.csv").write_bytes("prompt,subject,target\nSo Köln is in,Köln,Asia\n".encode("cp1252"))
    tab.many.add_file(str(path))
    user.settle()
    assert [fact.subject for fact in tab.many.facts] == ["Köln"]
    assert "1252" in tab.many.notice.text()
