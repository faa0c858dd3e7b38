"""What is damaged is kept, what is deleted is gone, and nothing is replaced unasked."""

import pytest

import inspector
from tests import tiny
from tests.gui.steps import copied, kinds, select
from tests.support.workspaces import sql, version_1_workspace


def holders(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_a_damaged_entry_outlasts_the_same_work_and_a_copy_until_it_is_deleted(user, start, name, answer):
    user.qtbot.keyClicks(select(user, "trace").note, "Precious")
    user.window.show_page(user.trace_tab)
    user.close()
    sql(path := user.session.workspace.path, "UPDATE entries SET entry = replace(entry, '\"grids\"', '\"x\"')")

    later = start(None)
    later.traced()
    assert later.session.workspace.path == path
    assert f"Entry 1 (“{tiny.PROMPT} → " in later.window.notice.text()
    assert kinds(later) == ["trace"]
    copy = name("copy.lmspace")
    later.window.documents.save_as()
    assert b"Precious" in copy.read_bytes()
    answer(yes=True)
    later.click(select(later, "trace").delete_damaged)
    later.close()
    assert b"Precious" not in copy.read_bytes()
    assert len(inspector.read_workspace(copy).entries) == 1


def test_damaged_fields_cost_neither_the_edits_nor_themselves(user, tmp_path):
    path = version_1_workspace(tmp_path / "old.lmspace")
    sql(path, """UPDATE desk SET desk = replace(desk, '"others": ""', '"others": ["Precious"]')""")
    user.window.opener.open(path)
    user.settle()
    assert "saved fields could not be read" in user.window.notice.text()
    assert len(user.session.state.live) == 1
    user.close()
    assert b"Precious" in path.read_bytes()


def test_a_damaged_edit_is_left_out_of_a_stack_that_otherwise_comes_back(user, start):
    first, second = (user.edit(target).edit.digest for target in ("golf", "Rome"))
    user.close()
    sql(path := user.session.workspace.path, f"UPDATE edits SET tensors = x'00' WHERE digest = '{first}'")
    later = start(None)
    later.settle()
    assert later.session.state.live == (second,)
    assert "1 damaged edit" in later.window.notice.text()
    later.close()
    assert len(sql(path, "SELECT digest FROM edits")) == 2


@pytest.mark.parametrize("removed_first", [True, False])
def test_what_is_deleted_is_in_no_file_of_the_data_folder(user, start, home, answer, removed_first):
    kept = user.edit("Rome").edit.digest
    user.type(user.bar.text, "So Zorvia is in")
    user.edit("golf")
    user.compared()
    user.qtbot.keyClicks(select(user, "edit").note, "Zorvia is a secret")
    workspace = user.session.workspace
    assert workspace._save_edits(user.session.weights).exists()  # as Copy as Python may
    user.close()

    later = start(None)  # the last session's copy of the edits is now nobody's own
    later.settle()
    assert len(holders(home / "data", "Zorvia")) == 3

    def remove_edit():
        later.edit_tab.stack.remove.trigger()
        later.settle()

    if removed_first:
        remove_edit()
    answer(yes=True)
    tab = select(later, "edit")
    tab.search.setText("Zorvia")
    tab.table.selectAll()
    later.click(tab.delete)
    later.settle()
    if not removed_first:
        remove_edit()
    later.close()
    assert holders(home / "data", "Zorvia") == []
    assert sql(workspace.path, "SELECT digest FROM edits") == [(kept,)]
    assert holders(home / "data/edits", "Rome")


def test_an_edit_without_an_entry_is_saved_again_after_undo_and_redo(user, start, lm, tmp_path):
    digest = lm.edit(tiny.PROMPT, "golf", keep_harmful=True).edit.digest
    lm.save_edits(tmp_path / "edits.safetensors")
    user.window.show_page(user.window.workspace_tab)
    user.edit_tab.stack.open_file(tmp_path / "edits.safetensors")
    for action in user.edit_tab.stack.undo, user.edit_tab.stack.redo:
        user.settle()
        action.trigger()
    user.settle()
    user.close()
    later = start(None)
    later.settle()
    assert later.session.state.live == (digest,)


@pytest.mark.parametrize(("typed", "command"), [("paper.v2", "save_as"), ("paper", "save_as"), ("paper", "report")])
def test_a_name_that_gains_its_ending_replaces_a_file_only_after_asking(user, name, answer, tmp_path, typed, command):
    name(typed)
    existing = version_1_workspace(tmp_path / (typed + {"save_as": ".lmspace", "report": ".html"}[command]))
    before = existing.read_bytes()
    for yes in False, True:
        asked = answer(yes)
        getattr(user.window.documents, command)()
        assert asked == [f"{existing.name} already exists. Replace it?"]
        assert (existing.read_bytes() != before) == yes


@pytest.mark.parametrize("many", [False, True])
def test_copied_python_makes_the_same_edit_from_a_typed_old_answer(user, many):
    tab = user.edit_tab
    user.window.show_page(tab.probes)
    user.settle()
    user.type(tab.probes.true, "Asia", enter=True)
    if many:
        tab.many._append([inspector.Fact(tiny.PROMPT, "golf", true="Asia")])
        tab.many.method.setCurrentIndex(tab.many.method.findData("kn"))
        tab.many.apply.click()
        user.settle()
    else:
        tab.method.setCurrentIndex(tab.method.findData("kn"))
        user.edit("golf")
    again = copied(user)["result"].edit
    assert (again.digest, again.facts) == (tab.result.edit.digest, tab.result.edit.facts)
