import pytest

import inspector
from inspector import InspectorError
from inspector.workspace.html_report import write_report
from tests.support.workspaces import version_1_workspace


def test_a_report_replaces_a_file_only_when_told_to(tmp_path):
    entries = list(inspector.read_workspace(version_1_workspace(tmp_path / "old.lmspace")).entries.values())
    (path := tmp_path / "report.html").write_text("Mine")
    with pytest.raises(InspectorError, match="left alone"):
        write_report(path, "Report", entries)
    assert path.read_text() == "Mine"
    write_report(path, "Report", entries, replace=True)
    assert "So Rome is in" in path.read_text()
