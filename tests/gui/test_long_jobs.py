"""A job that outlasts its workspace, and what else must neither go astray nor show."""

import json
import logging
from dataclasses import replace

import pytest

import inspector
from inspector.gui.core.worker import Lane
from tests import tiny
from tests.gui.steps import kinds
from tests.support.records import ZSRE


@pytest.fixture
def sweeping(user, hold):
    """The event that lets a running sweep of a private prompt finish."""
    user.type(user.bar.text, "So Zorvia is in")
    user.settle()
    user.window.show_page(page := user.edit_tab.sweep)
    user.type(user.edit_tab.target, "golf")
    user.settle()
    release = hold("sweep")
    page.start(replace(page.request(), layers=(0,), editor=inspector.editor(steps=1, statistics="none")))
    user.wait(lambda: page.result is not None)
    return release


def test_a_result_goes_to_the_workspace_in_which_it_was_started(user, sweeping):
    home = user.session.workspace.path
    user.window.documents.new()
    sweeping.set()
    user.settle()
    user.session.workspace.flush()
    assert "sweep" not in kinds(user)
    assert user.edit_tab.sweep.result is None
    assert "sweep" in [entry.kind for entry in inspector.read_workspace(home).entries.values()]


@pytest.mark.parametrize("ends_in_the_lesson", [True, False])
def test_a_lesson_neither_shows_nor_takes_a_running_job(user, sweeping, folder, tmp_path, ends_in_the_lesson):
    step = "show='grids'\nprompt='So France is in'\nsubject='France'\ntext='Look'"
    (lesson := tmp_path / "mine.toml").write_text(f"title='Mine'\nmodel='{folder}'\n[[steps]]\n{step}")
    user.window.opener.open(lesson)
    user.wait(lambda: user.window.status.message.text() == "An earlier job goes on…")
    assert user.edit_tab.sweep.result is None
    if ends_in_the_lesson:
        sweeping.set()
        user.wait(lambda: not user.session.runner.is_busy(Lane.SWEEP))
    user.window.lesson.finish()
    sweeping.set()
    user.settle()
    assert kinds(user).count("sweep") == 1


def test_the_log_does_not_quote_a_refused_prompt(user, caplog):
    many = user.edit_tab.many
    many._append([inspector.Fact("So Zorvia is in", "golf", "Nobody")])
    with caplog.at_level(logging.INFO, "inspector"):
        many.apply.click()
        user.settle()
    assert "Failed" in caplog.text
    assert "Zorvia" not in caplog.text


def test_a_folder_that_is_chosen_again_is_read_again(start, tmp_path):
    user = start(folder := tiny.save(tmp_path / "model"))
    user.traced()
    user.edit_tab.settings.keep_harmful.setChecked(True)
    digest = user.edit("golf").edit.digest
    first = user.session.state.info
    user.bar.model_bar.picker.open_model(str(folder))
    user.settle()
    assert (user.session.state.info, user.session.state.active) == (first, (digest,))
    tiny.save(folder, seed=5)
    user.bar.model_bar.picker.open_model(str(folder))
    user.settle()
    assert user.session.state.info.identity != first.identity


def test_many_facts_take_the_column_that_is_chosen(user, tmp_path):
    (path := tmp_path / "zsre.json").write_text(json.dumps([ZSRE]))
    for column in None, "alt":
        user.edit_tab.many.add_file(str(path), column)
        user.settle()
    assert [fact.target for fact in user.edit_tab.many.facts] == ["Oslo", "Rome"]
