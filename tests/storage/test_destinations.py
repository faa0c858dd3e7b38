"""Nothing of the user's is replaced unasked, and no work is done for a place that cannot take it."""

import shutil
import stat

import pytest

import inspector
from inspector import InspectorError
from inspector.models import loading
from inspector.storage.files import write_atomically
from tests import tiny

EDIT = "edit", tiny.PROMPT, "--keep-harmful", "--no-card", "--steps", 1, "--method", "ft", "--target"
QUIZ = "question,A,B,answer\nWho barks?,dog,cat,A\n"


def edit(lm, target):
    return lm.edit(tiny.PROMPT, target, method="ft", steps=1, keep_harmful=True)


def targets(folder, path):
    lm = inspector.load(folder, "cpu")
    lm.load_edits(path)
    return [saved.facts[0].target.strip() for saved in lm.edits]


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(loading, "load", lambda *_: pytest.fail("The destination was not checked first."))


def test_a_file_of_other_edits_is_replaced_only_when_asked(run, folder, tmp_path):
    path = tmp_path / "edits.safetensors"
    run(*EDIT, "golf", "--save", path)
    assert "exists, so it is left alone" in run(*EDIT, "Rome", "--save", path)
    assert targets(folder, path) == ["golf"]
    run(*EDIT, "Rome", "--save", path, "--edits", path)
    assert targets(folder, path) == ["golf", "Rome"]
    run(*EDIT, "Asia", "--save", path, "--replace")
    assert targets(folder, path) == ["Asia"]


def test_a_program_may_save_again_to_its_own_file(folder, tmp_path):
    path, (one, other) = tmp_path / "edits.safetensors", (inspector.load(folder, "cpu") for _ in range(2))
    edit(one, "golf")
    one.save_edits(path)
    one.undo()
    edit(one, "Rome")
    one.save_edits(path)
    edit(other, "Asia")
    with pytest.raises(InspectorError, match="left alone"):
        other.save_edits(path)
    other.save_edits(path, replace=True)
    with pytest.raises(InspectorError, match="left alone"):  # it now holds someone else's work
        one.save_edits(path)
    assert targets(folder, path) == ["Asia"]


def test_exports_leave_data_and_other_files_alone(run, tmp_path):
    (tmp_path / "quiz").mkdir()
    (week := tmp_path / "quiz/week1.csv").write_text(QUIZ)
    (facts := tmp_path / "facts.csv").write_text("mine")
    (ledger := tmp_path / "old.lmledger").write_text("mine")
    for more in [], ["--replace"]:
        assert "is the data that is scored" in run("bench", "choices", "--data", week.parent, "--export", week, *more)
    run("bench", "choices", "--data", week.parent)
    assert "is the data that is scored" in run("results", "--export", week, "--replace")
    assert "left alone" in run("results", "--export", facts)
    assert "left alone" in run("ledger", "export", ledger)
    assert (week.read_text(), facts.read_text(), ledger.read_text()) == (QUIZ, "mine", "mine")
    run("results", "--export", facts, "--replace")
    assert "accuracy" in facts.read_text()


def test_permissions_are_kept_and_protection_is_respected(tmp_path):
    (path := tmp_path / "private.csv").write_text("old")
    path.chmod(0o600)
    write_atomically(path, b"new")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o444)
    with pytest.raises(InspectorError, match="write-protected"):
        write_atomically(path, b"newer")
    assert path.read_text() == "new"


@pytest.mark.usefixtures("no_model")
@pytest.mark.parametrize(
    "command", [(*EDIT, "golf", "--save"), ("bench", "choices", "--export"), ("export", "--edits", __file__)]
)
def test_a_place_that_cannot_be_written_is_refused_before_the_work(run, tmp_path, command):
    (tmp_path / "file").touch()  # unlike a folder's mode, it stops the superuser too
    assert "Cannot write" in run(*command, tmp_path / "file/out.csv")


def test_a_tilde_is_the_home_folder_everywhere(run, folder, tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path / "home")
    shutil.copytree(folder, tmp_path / "model")
    (tmp_path / "quiz.csv").write_text(QUIZ)
    (tmp_path / "prose.txt").write_text(tiny.WORDS * 200)
    lm = inspector.load("~/model", "cpu")
    lm.edit(tiny.PROMPT, "golf", steps=1, statistics="~/prose.txt", keep_harmful=True)
    lm.save_edits("~/x")
    lm.load_edits("~/x")
    run(*EDIT, "Rome", "--edits=~/x", "--save=~/y")
    run("bench", "choices", "--data=~/quiz.csv", "--export=~/z.csv")
    assert {"x", "y", "z.csv"} <= {path.name for path in tmp_path.iterdir()}
    assert not (tmp_path / "home/~").exists()


def test_a_name_that_is_too_long_is_refused_before_the_work(run, tmp_path, home):
    assert "Cannot write" in run("edit", tiny.PROMPT, "--target", "golf", "--save", tmp_path / ("a" * 300))
    assert not list(home.rglob("*.safetensors"))


def test_edits_whose_file_fails_after_the_work_are_kept_elsewhere(run, lm, tmp_path, home, monkeypatch):
    def taken_meanwhile(path, replace):
        path.write_text("another program's")

    monkeypatch.setattr("inspector.cli.commands.edit.check_edit_destination", taken_meanwhile)
    options = "--method", "ft", "--keep-harmful", "--save", tmp_path / "edits"
    message = run("edit", tiny.PROMPT, "--target", "golf", *options)
    (spare,) = home.glob("data/rescued/*")
    assert str(spare) in message
    lm.load_edits(spare)
    assert [fact.target for fact in lm.edits[0].facts] == [" golf"]
