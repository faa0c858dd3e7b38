import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from inspector.gui.widgets.heatmaps import Cell
from tests import tiny

LEFT = Qt.MouseButton.LeftButton


def test_it_opens_on_a_traced_example(user, lm):
    trace = user.traced()
    assert user.bar.text.text() == trace.prompt.text == tiny.PROMPT
    assert user.bar.model_bar.details.text().endswith("CPU · fp32")
    np.testing.assert_allclose(trace.grids["mlp"].probability, lm.trace(tiny.PROMPT).grids["mlp"].probability)


def test_each_cell_is_drawn_and_hovered_where_it_belongs(user, qtbot):
    trace, grids = user.traced(), user.trace_tab.main.grids
    picture = grids.grab().toImage()
    for kind, grid in trace.grids.items():
        token, layer = np.unravel_index(grid.effect.argmax(), grid.effect.shape)
        point = grids.centre_of(cell := Cell(kind, token, layer)).toPoint()
        expected = grids.heatmaps[kind].colours(np.array(grid.effect.max()))
        assert picture.pixelColor(point).getRgb()[:3] == tuple(expected)
        qtbot.mouseMove(grids.viewport(), point)
        user.wait(lambda cell=cell: grids.cell == cell)
        effect, error = (float(part.strip("% ")) / 100 for part in user.trace_tab.main.card.effect.text().split("±"))
        np.testing.assert_allclose([effect, error], [grid.effect.max(), grid.standard_error[token, layer]], atol=6e-4)
    qtbot.keyClick(grids, Qt.Key.Key_Up)
    assert grids.cell == cell._replace(token=token - 1)


def test_the_subject_is_changed_by_dragging_and_by_keyboard(user, qtbot):
    chips = user.bar.chips
    first, last = (chips.boxes[chips.prompt.tokens.index(token)].center().toPoint() for token in (" played", " sport"))
    qtbot.mousePress(chips, LEFT, pos=last)
    qtbot.mouseMove(chips, first)
    qtbot.mouseRelease(chips, LEFT, pos=first)
    assert user.traced().prompt.subject == "played the sport"
    qtbot.keyClick(chips, Qt.Key.Key_Left)
    qtbot.keyClick(chips, Qt.Key.Key_Left, Qt.KeyboardModifier.ShiftModifier)
    assert user.traced().prompt.subject == "Michael Jordan"
    qtbot.keyClick(chips, Qt.Key.Key_Home)
    assert user.traced().prompt.tokens[0] == chips.prompt.tokens[0] == tiny.END


def test_a_chosen_occurrence_survives_typing(user, qtbot):
    user.type(user.bar.text, "Paris say Paris")
    user.traced()
    qtbot.mouseClick(user.bar.chips, LEFT, pos=user.bar.chips.boxes[-1].center().toPoint())
    qtbot.keyClicks(user.bar.text, " is")
    user.bar.text.home(False)
    qtbot.keyClicks(user.bar.text, "In ")
    assert user.traced().prompt.subject_chars == (13, 18)


def test_the_answer_is_clicked_or_typed(user):
    second = user.session.analysis.predictions[1].answer
    user.click(user.bar.answers.buttons[1])
    assert user.traced().answer == second
    user.type(user.bar.answers.typed, "New York")
    assert len(user.traced().answer.ids) == 2
    assert not any(button.isChecked() for button in user.bar.answers.buttons)
    user.type(user.bar.text, "France is in")
    assert user.traced().answer == user.session.analysis.predictions[0].answer
    assert not user.bar.answers.typed.text()


def test_no_capital_letter_asks_for_a_subject(user):
    user.type(user.bar.text, "the sky is")
    user.settle()
    assert user.trace_tab.main.empty.isVisible()
    assert "Select the subject" in user.trace_tab.main.empty.text()


def test_a_newer_prompt_supersedes_the_running_trace(user, hold):
    release = hold("trace")
    user.type(user.bar.text, "So Rome is in")
    user.wait(lambda: user.trace_tab.main.trace)
    assert not user.trace_tab.main.trace.complete
    user.type(user.bar.text, "So France is in")
    assert user.trace_tab.main.trace is None
    release.set()
    assert user.traced().prompt.text == "So France is in"


def test_a_cancelled_trace_keeps_its_picture_and_can_run_again(user, hold):
    release = hold("trace")
    user.trace_tab.settings.samples.setValue(4)
    user.wait(lambda: user.trace_tab.main.trace)
    assert user.window.status.bar.isVisible()
    user.click(user.window.status.cancel)
    user.settle()
    assert user.trace_tab.main.sampling.text().startswith("1 of 4 samples")
    release.set()
    user.click(user.trace_tab.main.again)
    assert user.traced().samples == 4


def test_an_overlong_prompt_is_refused_in_place(user):
    user.session.set_text("Rome " * 300)
    user.settle()
    assert "the limit is" in user.trace_tab.main.notice.text()


def test_markup_stays_text(user):
    user.type(user.bar.text, "<b>Rome</b> {1, 2} =SUM(A1) is")
    user.type(user.bar.answers.typed, "<i>x</i>")
    user.traced()
    assert "<i>x</i>" in user.trace_tab.main.figures.text()
    rich = [label for label in user.window.findChildren(QLabel) if label.textFormat() != Qt.TextFormat.PlainText]
    assert rich == [user.window.workspace_tab.words]
    user.window.show_page(user.window.workspace_tab)
    assert "&lt;i&gt;x" in rich[0].text()
    user.edit("<i>x</i>")
    user.compared()
    assert user.edit_tab.generations.view.toPlainText().count("<b>Rome</b> {1, 2} =SUM(A1) is") == 2
