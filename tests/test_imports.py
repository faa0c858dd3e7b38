"""What is lazy on Python 3.15 is eager on a GPU host's 3.12, where a circle of imports would fail."""

import subprocess
import sys

import pytest

EAGERLY = """
import importlib, pkgutil, sys
sys.set_lazy_imports_filter(lambda importer, name, fromlist: not importer.startswith("inspector"))
import inspector
assert "torch" in sys.modules
for module in pkgutil.walk_packages(inspector.__path__, "inspector."):
    if module.name.split(".")[1] not in ("cli", "gui", "__main__"):
        importlib.import_module(module.name)
"""
LIGHTLY = """
import json, sys
import inspector
from inspector.storage.serialization import plain
json.dumps(plain(inspector.requests.EditRequest(fact=inspector.Fact("Rome is in", "Peru"))))
from inspector.editing import files, interventions
assert "added_neurons" in interventions.KINDS
assert "torch" not in sys.modules
"""


@pytest.mark.parametrize("script", [EAGERLY, LIGHTLY], ids=["eager imports have no circle", "a request needs no torch"])
def test_in_a_fresh_process(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
