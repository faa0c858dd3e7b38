import contextlib
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QMessageBox

import inspector
from inspector import InspectorError
from inspector.engine.provenance import Weights
from inspector.engine.requests.stack import AmendEditRequest, RemoveEditRequest
from inspector.gui.core.worker import Lane
from inspector.workspace import files
from inspector.workspace.state import SavedStack, WindowState
from tests import tiny
from tests.conftest import RELEASED
from tests.gui.steps import copied, kinds, select


def test_the_morning_after_has_the_model_edits_fields_and_notes_and_traces_nothing(user, start, monkeypatch):
    user.type(user.bar.text, "So <b>Rome</b> is in")
    user.type(user.bar.answers.typed, "Asia")
    user.trace_tab.settings.samples.setValue(3)
    user.edit("golf")
    user.edit("Paris")
    user.compared()
    user.session.command(AmendEditRequest(digest=user.session.state.edits[0].digest, on=False))
    user.settle()
    user.window.show_page(user.trace_tab)
    trace, state = user.traced(), user.session.state
    user.qtbot.keyClicks(select(user, "edit").note, "Ask <i>Ada</i>")
    user.window.show_page(user.trace_tab)
    user.close()

    monkeypatch.setattr("inspector.engine.requests.tracing.trace", pytest.fail)
    later = start(None)
    assert np.array_equal(later.traced().grids["mlp"].effect, trace.grids["mlp"].effect)
    assert "from the workspace" in later.trace_tab.main.sampling.text()
    assert (later.session.state.info, later.session.state.live) == (state.info, state.live)
    assert [edit.on for edit in later.session.state.edits] == [False, True]
    assert (later.bar.text.text(), later.bar.answers.typed.text()) == ("So <b>Rome</b> is in", "Asia")
    assert select(later, "edit").note.toPlainText() == "Ask <i>Ada</i>"
    assert {"trace", "edit", "before and after"} <= set(kinds(later))
    assert "Took" in later.window.workspace_tab.words.text()


KILLED = """
import os, signal, sys
from PySide6.QtCore import QTimer
from inspector.gui import app

def open_window(*arguments, real=app.open_window):
    window = real(*arguments)
    tab, timer = window.edit_tab, QTimer(window, interval=20)
    tab.settings.keep_harmful.setChecked(True)
    tab.target.setText("golf")
    def step():
        if tab.result:
            QTimer.singleShot(300, lambda: os.kill(os.getpid(), signal.SIGKILL))
        elif window.trace_tab.entry:
            tab.apply.click()
    timer.timeout.connect(step)
    timer.start()
    return window

app.open_window = open_window
app.run(sys.argv[1], "cpu")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_a_kill_loses_nothing(start, folder, home):
    done = subprocess.run([sys.executable, "-c", KILLED, folder], timeout=120, cwd=Path(__file__).parents[2])
    assert done.returncode == -signal.SIGKILL
    user = start(None)
    user.settle()
    assert [edit.facts[0].target for edit in user.session.state.edits] == [" golf"]
    assert kinds(user)[:2] == ["trace", "edit"]
    assert "Editing: Done" in (home / "data/log/lm-inspector.log").read_text()


def test_it_is_read_and_reported_without_its_model_and_keeps_its_edits(start, tmp_path, name, run):
    user = start(model := tiny.save(tmp_path / "model"))
    user.edit_tab.settings.keep_harmful.setChecked(True)
    user.type(user.bar.text, "So <script>Rome is in")
    trace = user.traced()
    user.edit("golf")
    path, untitled = name("mine.lmspace"), user.session.workspace.path
    user.window.documents.save()
    user.close()
    assert not untitled.exists()
    model.rename(tmp_path / "away")

    later = start(None)
    later.settle()
    assert "There is no folder" in later.bar.notice.text()
    assert np.array_equal(select(later, "trace").grids[3].heatmaps["hidden"].values, trace.grids["hidden"].effect)
    later.bar.model_bar.picker.open_model(str(tmp_path / "away"))
    later.settle()
    assert len(later.session.state.live) == 1
    run("report", path, "--out", tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert "So &lt;script&gt;Rome is in → golf" in text
    assert "<script" not in text
    assert text.count("<td style=") >= 3 * trace.grids["hidden"].effect.size


def test_a_damaged_or_newer_file_is_refused_and_left_untouched(user, name, tmp_path):
    good = name("good.lmspace")
    user.window.documents.save_as()
    user.session.workspace.flush()
    bad = name("bad.lmspace")
    changes = {"PRAGMA user_version = 3": "newer", "PRAGMA application_id = 1": "not a workspace"}
    cases = [(b"notes", "damaged"), (good.read_bytes()[:9000], "damaged")]
    for statement, message in changes.items():
        bad.write_bytes(good.read_bytes())
        with contextlib.closing(sqlite3.connect(bad, isolation_level=None)) as database:
            database.execute(statement)
        cases.append((bad.read_bytes(), message))
    for content, message in cases:
        bad.write_bytes(content)
        user.window.opener.open(bad)
        assert message in user.window.notice.text()
        user.window.documents.save_as()
        assert (bad.read_bytes(), user.session.workspace.path) == (content, good)


def test_workspaces_have_their_own_edits_and_going_back_switches_later_ones_off(user):
    user.edit("golf")
    user.edit("Rome")
    first = user.session.workspace.path
    user.window.documents.new()
    user.settle()
    assert (user.session.state.edits, "edit" in kinds(user)) == ((), False)
    user.window.opener.open(first)
    user.settle()
    assert len(user.session.state.live) == 2
    user.click(select(user, "trace").revisit)
    user.settle()
    assert [edit.on for edit in user.session.state.edits] == [False, False]


def test_a_write_that_fails_is_told_retried_and_asked_about(user, monkeypatch):
    def refuse(*_, **__):
        if full:
            raise InspectorError("The disk is full.")
        write(*_, **__)

    full, write, workspace = True, files.write, user.session.workspace
    monkeypatch.setattr(files, "write", refuse)
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    user.edit("golf")
    assert "disk is full" in user.window.notice.text()
    assert not user.window.close()
    full = False
    assert user.window.close()
    assert list(inspector.read_workspace(workspace.path).entries) == list(workspace.entries)


def test_pauses_in_typing_leave_one_entry(user):
    for text in "So Rome", "So Rome is", "So Rome is in":
        user.type(user.bar.text, text)
        user.traced()
    assert [entry.typed.prompt for entry in user.session.workspace.entries.values()] == [tiny.PROMPT, "So Rome is in"]


def test_copied_python_gives_the_same_traces_and_edits(user, tmp_path):
    user.session.put('Rome\'s "x" and Rome is in', (15, 19))
    user.trace_tab.settings.samples.setValue(2)
    user.traced()
    for method, target in ("rome", "golf"), ("ft+l", "New York"):
        user.edit_tab.method.setCurrentIndex(user.edit_tab.method.findData(method))
        edit = user.edit(target).edit
    assert copied(user)["result"].edit.digest == edit.digest
    select(user, "before and after")
    assert copied(user)["comparisons"][0].after == user.edit_tab.generations.comparisons[0].after

    user.session.command(RemoveEditRequest(digest=user.session.state.edits[0].digest))  # now it cannot be replayed
    user.window.show_page(user.trace_tab.main)
    user.settle()
    for answer in user.bar.answers.buttons[:3]:
        user.click(answer)
        trace = user.traced()
        assert np.array_equal(copied(user)["trace"].grids["mlp"].effect, trace.grids["mlp"].effect)
    assert "load_edits" in QApplication.clipboard().text()
    tab = user.trace_tab
    pages = {
        tab.severed: lambda names: (names["severed"].paths["mlp"].effect, tab.severed.result.paths["mlp"].effect),
        tab.lens: lambda names: (names["lens"].sayings["mlp"].answer, tab.lens.result.sayings["mlp"].answer),
        tab.inside: lambda names: (names["heads"].looks, tab.inside.result.looks),
        tab.compare: lambda names: (names["difference"].effects["mlp"], tab.compare.difference.effects["mlp"]),
    }
    for page, both in pages.items():
        user.window.show_page(page)
        user.wait(lambda page=page: page.entry and not user.session.runner.is_busy(Lane.DETAIL))
        assert np.array_equal(*both(copied(user)))


def test_a_version_1_workspace_opens(user, tmp_path):
    with contextlib.closing(sqlite3.connect(path := tmp_path / "old.lmspace")) as database:
        database.executescript((RELEASED / "workspace_v1.sql").read_text(encoding="utf-8"))
    user.window.opener.open(path)
    user.settle()
    assert kinds(user)[:5] == ["trace", "severed trace", "edit", "before and after", "editors"]
    assert select(user, "trace").note.toPlainText() == "A note"
    assert [edit.facts[0].target for edit in user.session.state.edits] == [" golf"]


def test_a_second_window_gets_another_workspace(user, start, folder):
    second = start(folder)
    assert "open in another window" in second.window.notice.text()
    assert second.session.workspace.path != user.session.workspace.path


def test_edits_are_kept_in_a_workspace_whose_own_model_is_missing(user, tmp_path):
    stack = SavedStack(Weights("/no/such/model", "unknown"))
    files.write(path := tmp_path / "theirs.lmspace", state=WindowState((stack,)))
    user.window.opener.open(path)
    user.settle()
    user.edit_tab.settings.keep_harmful.setChecked(True)
    user.type(user.bar.text, "So Rome is in")
    edit = user.edit("golf").edit
    user.close()
    assert inspector.read_workspace(path).state.last_weights.edits == (files.read_edits(path, [edit.digest])[0].digest,)


def test_going_back_while_the_model_loads_keeps_the_stack(user, start):
    user.edit("golf")
    user.close()
    later = start(None)
    later.window.saver.go_back_to(next(iter(later.session.workspace.entries.values())))
    later.settle()
    assert [edit.on for edit in later.session.state.edits] == [False]


def test_a_file_that_is_moved_away_is_not_replaced_by_an_empty_one(user, name):
    workspace = user.session.workspace
    user.qtbot.keyClicks(select(user, "trace").note, "Mine")
    workspace.flush()
    workspace.path.unlink()
    user.edit("golf")
    assert ("moved or deleted" in user.window.notice.text(), workspace.path.exists()) == (True, False)
    path = name("saved.lmspace")
    user.window.documents.save()
    assert next(iter(inspector.read_workspace(path).entries.values())).note == "Mine"
