from pathlib import Path

import pytest

import inspector
from tests.support.workspaces import sql, version_1_workspace


@pytest.mark.parametrize(
    "damage", ["'{}'", "substr(entry, 1, 99)", "replace(entry, 'mlp', 'x')", "CAST(x'ff' || entry AS TEXT)"]
)
def test_a_damaged_entry_is_named_and_the_rest_is_read(tmp_path, damage):
    path = version_1_workspace(tmp_path / "old.lmspace")
    sql(path, f"UPDATE entries SET entry = {damage} WHERE rowid = 1")
    contents = inspector.read_workspace(path)
    assert (len(contents.entries), [name[:7] for name in contents.damaged]) == (4, ["Entry 1"])


def test_a_workspace_on_a_network_drive_opens(tmp_path, monkeypatch):
    path = version_1_workspace(tmp_path / "old.lmspace")
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://server{path.as_posix()}")  # as on Windows
    assert len(inspector.read_workspace(path).entries) == 5
