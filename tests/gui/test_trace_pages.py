"""The Trace tab's pages behind the grids."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from inspector.formatting import visible
from inspector.gui.widgets.heatmaps import Cell
from tests import tiny
from tests.support.tracing import known_facts


@pytest.fixture
def tab(user):
    return user.trace_tab


def shown(user, page):
    user.window.tabs.setCurrentWidget(user.trace_tab)
    user.trace_tab.pages.setCurrentWidget(page)
    user.wait(lambda: page.result is not None or page.notice.text())
    user.settle()
    assert not page.notice.text()
    return page.result


def test_severed_bars_follow_the_token_and_the_prompt(user, tab, lm):
    expected = lm.severed(lm.trace(tiny.PROMPT)).paths["mlp"].effect
    shown(user, tab.severed)
    np.testing.assert_allclose(tab.severed.bars.bars["mlp"].opts["height"], expected, atol=1e-9)
    tab.severed.token.setCurrentIndex(tab.severed.token.count() - 1)
    tab.severed.token.activated.emit(0)
    assert shown(user, tab.severed).token == len(user.session.analysis.prompt.ids) - 1
    user.type(user.bar.text, "France is in")
    assert tab.severed.result is None
    assert (shown(user, tab.severed).prompt.subject, tab.severed.token.currentText()) == ("France", "France *")


def test_a_page_left_in_mid_job_finishes_on_return(user, tab, hold):
    release = hold("severed")
    tab.pages.setCurrentWidget(tab.severed)
    user.wait(lambda: tab.severed.result)
    shown(user, tab.lens)
    release.set()
    assert shown(user, tab.severed).complete


def test_a_cell_says_words_and_opens_on_its_heads(user, tab, lm, qtbot):
    trace = lm.trace(tiny.PROMPT)
    lens, grids = lm.lens(trace), tab.main.grids
    qtbot.mouseClick(grids.viewport(), Qt.MouseButton.LeftButton, pos=grids.centre_of(Cell("mlp", 7, 2)).toPoint())
    assert tab.main.card.says.text().startswith(f"It says: {lens.sayings['mlp'].words[7, 2, 0].strip()}")
    qtbot.keyClick(grids, Qt.Key.Key_Return)
    assert tab.inside.isVisible()
    heads = shown(user, tab.inside)
    np.testing.assert_allclose(heads.effects.effect, lm.heads(trace, token=7, layer=2).effects.effect, atol=1e-9)
    assert (tab.inside.table.model().rowCount(), tab.inside.table.model().columnCount()) == (4, 9)

    shown(user, tab.lens)
    index = tab.lens.table.model().index(6, 1)
    assert index.data() == visible(lens.sayings["hidden"].words[6, 1, 0])
    tab.lens.table.activated.emit(index)
    assert (shown(user, tab.inside).token, tab.inside.layer.value()) == (6, 1)


def test_a_swap_is_read_in_probability_or_logits_on_a_signed_scale(user, tab, lm):
    user.type(tab.settings.swap, "Rome")
    trace, main = user.traced(), tab.main
    assert "aligned at their ends" in main.sentence.text()
    main.values.setCurrentIndex(1)
    main.values.activated.emit(1)
    sheet = main.grids.heatmaps["mlp"]
    np.testing.assert_allclose(sheet.values, lm.trace(tiny.PROMPT, swap="Rome").logits.effects["mlp"], atol=1e-5)
    assert (sheet.lowest, f"{trace.logits.clean:+.2f}" in main.figures.text()) == (-sheet.top, True)
    user.type(tab.settings.swap, "Michael Jordan")
    user.wait(main.notice.text)
    assert "own" in main.notice.text()


def test_before_and_after_an_edit(user, tab):
    tab.pages.setCurrentWidget(tab.compare)
    assert "Make an edit" in tab.compare.empty.text()
    user.edit("golf")
    tab.compare.answer.setCurrentIndex(1)
    difference = shown(user, tab.compare)
    assert difference.after.answer.text == " golf"
    assert difference.after.p_clean > difference.before.p_clean
    np.testing.assert_array_equal(tab.compare.grids.heatmaps["difference"].values, difference.effects["hidden"])


def test_a_pin_outlasts_the_prompt_and_the_model(user, tab, tmp_path):
    pinned = user.traced()
    user.click(tab.main.pin)
    user.type(user.bar.text, "<b>France</b> is in")
    user.type(user.bar.model_bar.picker.lineEdit(), str(tiny.save(tmp_path / "deep", num_hidden_layers=6)), enter=True)
    user.settle()
    shown(user, tab.compare)
    assert tab.compare.difference.before is pinned
    assert tab.compare.grids.heatmaps["difference"].values.shape == (6, 6)
    assert "relative depth" in tab.compare.sentence.text()
    user.click(tab.compare.unpin)
    user.wait(lambda: "Make an edit" in tab.compare.empty.text())


def test_an_average_stops_and_goes_on(user, tab, lm, hold, tmp_path, monkeypatch):
    rows = [f"{fact.prompt};{fact.target}" for fact in known_facts(lm, 3)]
    (path := tmp_path / "facts.csv").write_text("\n".join(["Prompt;Answer", "Rome is in;Asia", *rows]))
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    page, release = tab.average, hold("average")
    tab.pages.setCurrentWidget(page)
    page.source.activated.emit(1)
    user.click(page.run)
    user.wait(lambda: page.result)
    user.click(page.run)
    user.settle()
    assert "1 of 3" in page.headline.text()
    release.set()
    user.click(page.run)
    user.settle()
    assert (page.result.facts, page.result.resumed, page.shown.itemText(2)) == (3, 1, "Unknown facts (1)")
    np.testing.assert_allclose(page.grids.heatmaps["mlp"].values, lm.trace_average(path).grids["mlp"].value, atol=1e-9)


def test_48_layers_by_40_tokens_fit_a_laptop_with_every_label(start, tmp_path):
    user = start(tiny.save(tmp_path / "deep", num_hidden_layers=48, hidden_size=8, initializer_range=0.02))
    user.window.resize(1280, 720)
    user.trace_tab.settings.samples.setValue(1)
    user.type(user.bar.text, "the " * 35 + "New York is in")
    assert len(user.traced().prompt.ids) == 40
    user.click(user.trace_tab.enlarge)
    grids = user.trace_tab.main.grids
    user.wait(lambda: user.trace_tab.main.area.verticalScrollBar().maximum() == 0)
    assert len(grids.panels[0].rows._tickLevels[0]) == len(grids.heatmaps["hidden"].rows)
    assert grids.panels[0].view.width() / 48 >= 5
