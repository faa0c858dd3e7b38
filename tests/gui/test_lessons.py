import pytest
from PySide6.QtCore import Qt

from inspector import InspectorError
from inspector.benchmarks.spec import TaskSpec
from inspector.lessons import lesson as files
from inspector.lessons.claims import holds
from inspector.lessons.lesson import lessons, read_lesson

OWN = """
title = "Mine & <b>yours</b>"
model = '{model}'

[[steps]]
prompt = "So Rome is in"
subject = "Rome"
answer = "Asia"
text = "<i>It</i> has {{tokens}} tokens."
claims = "clean > 0.99"

[[steps]]
show = "benchmark"
tasks = "pairs"
text = "{{pairs_de}}"
"""


def measured(user):
    user.wait(lambda: user.window.lesson.figures)
    return user.window.lesson


@pytest.mark.slow
@pytest.mark.real
@pytest.mark.timeout(600)
def test_each_lessons_claims_are_what_gpt2_shows(start, run, monkeypatch):
    assert "5 lessons" in run("prepare")
    monkeypatch.setattr("inspector.editing.methods.locate_edit.covariance.second_moments", pytest.fail)
    monkeypatch.setattr("inspector.models.hub.download", pytest.fail)
    user = start("gpt2")
    for lesson in lessons().values():
        user.window.lesson.start(lesson)
        for step in lesson.steps:
            bar = measured(user)
            assert step.claims
            assert user.window.minimumSizeHint().height() <= 660
            assert not bar.failing, (step.text, bar.figures)
            assert "…" not in bar.text.text()
            user.click(bar.next)
        user.click(bar.end)
        assert not bar.isVisible()
    user.click(user.bar.examples)
    user.wait(lambda: user.bar.gallery.known)
    assert all(recall.said for recall in user.bar.gallery.known.values())
    user.bar.gallery.hide()


def test_a_teachers_lesson_runs_on_clean_weights_says_where_it_is_wrong_and_gives_the_edits_back(user, folder):
    user.edit("golf")
    before, text = user.session.state.live, user.bar.text.text()
    files.own_folder().mkdir()
    (files.own_folder() / "mine.toml").write_text(OWN.format(model=folder))
    (menu := user.window.lessons_menu).aboutToShow.emit()
    menu.actions()[5].trigger()
    bar = measured(user)
    assert user.session.state.edits == ()
    assert bar.text.text() == f"<i>It</i> has {len(user.session.analysis.prompt.ids)} tokens."
    assert "clean > 0.99" in bar.notice.text()
    user.click(bar.next)
    assert measured(user).text.text().endswith("%")
    user.click(bar.end)
    user.settle()
    assert (user.session.state.live, user.bar.text.text()) == (before, text)


def test_a_lesson_without_its_model_says_so_and_ends(user, tmp_path):
    (path := tmp_path / "mine.toml").write_text(OWN.format(model=tmp_path / "missing"))
    user.window.opener.open(path)
    user.settle()
    assert ("The lesson needs" in user.window.notice.text(), user.window.lesson.is_running) == (True, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('subject = "Rome"', 'subject = "Oslo"', "step 1.*Oslo"),
        ("answer =", "anwser =", "anwser.* in step 1"),
        ("{tokens}", "{token}", "no figure “token”"),
        ("clean > 0.99", "__import__('os')", "not a claim"),
        ('"benchmark"', '"generations"', "step 2.*needs “edit”"),
        ('tasks = "pairs"', 'tasks = "arc"', "no choice for tasks"),
        ('"So Rome is in"', "So Rome", "line 6"),
        ("title", "version = 2\ntitle", "newer"),
    ],
)
def test_a_fault_in_a_lesson_is_named(tmp_path, old, new, message):
    (path := tmp_path / "mine.toml").write_text(OWN.format(model="gpt2").replace(old, new))
    with pytest.raises(InspectorError, match=message):
        read_lesson(path)


def test_claims_compare_figures_numbers_and_multiples():
    claims = "a > 2 * b", "a <= 3*b", "0.5 < a", "b = 1", "a < b", "a > missing"
    assert [holds(claim, {"a": 3, "b": 1}) for claim in claims] == [True] * 4 + [False] * 2


def test_a_gallery_that_is_opened_before_the_model_gets_its_marks(start, folder):
    user = start(folder)
    user.click(user.bar.examples)
    user.wait(lambda: user.bar.gallery.known)
    assert "marks the" in user.bar.gallery.legend.text()
    user.bar.gallery.hide()


def test_a_lesson_shows_only_its_own_results_and_ends_on_a_closing_step(user, tab, folder, tmp_path):
    (diary := tmp_path / "diary.txt").write_text("Rome is a secret.")
    tab.tasks.add(TaskSpec("perplexity", (str(diary),)), diary.name)
    user.click(tab.run)
    user.settle()
    own, home = set(tab.stored.summaries), user.session.workspace.path
    (path := tmp_path / "mine.toml").write_text(OWN.format(model=folder))
    user.window.opener.open(path)
    bar = measured(user)
    user.click(bar.next)
    assert not own & set(tab.stored.summaries)
    measured(user)
    user.settle()
    assert [bar.result.run.selection for panel in tab.stored.panels for bar in panel.bars] == bar.step.selections

    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)
    for _ in range(3):
        user.qtbot.keyClick(user.window.focusWidget(), Qt.Key.Key_PageDown)
    assert bar.others.isVisible()
    assert (bar.isVisible(), bar.text.text()[:8]) == (True, "That was")
    assert user.session.workspace.path != home
    assert not own & set(tab.stored.summaries)
    user.click(bar.back)
    assert measured(user).text.text().endswith("%")
    user.click(bar.end)
    user.settle()
    assert own <= set(tab.stored.summaries)
    assert [selection.paths for selection in tab.tasks.specs] == [(str(diary),)]


def test_a_lesson_without_a_prompt_does_not_show_the_teachers(user, folder, tmp_path):
    user.type(user.bar.text, "So Zorvia is in")
    steps = '[[steps]]\nshow = "benchmark"\ntasks = "pairs"\ntext = "Pairs"'
    (path := tmp_path / "mine.toml").write_text(f"title = 'Mine'\nmodel = '{folder}'\n{steps}")
    user.window.opener.open(path)
    measured(user)
    assert "Zorvia" not in user.bar.text.text()
