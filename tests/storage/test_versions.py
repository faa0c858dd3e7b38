from pathlib import Path

import pytest

from inspector import InspectorError
from inspector.storage.versions import refuse_newer


def test_only_a_newer_version_is_refused():
    for version in 1, 2:
        refuse_newer(Path("work/a.edits"), version, supported=2)
    with pytest.raises(InspectorError, match=r"^a\.edits was saved by a newer LM Inspector\. Upgrade"):
        refuse_newer(Path("work/a.edits"), 3, supported=2)
