"""Release 0.1.0 stored a call of the Python API with each entry. It becomes a request that does the same."""

import json

import pytest

import inspector
from inspector import Decoding, Fact, TraceSettings, editor, requests
from inspector.workspace.as_python import as_python
from tests.support.workspaces import run_script, sql, version_1_workspace

TWICE = "Rome or Rome is in"
ABOUT = {"prompt": TWICE, "subject": "Rome", "occurrence": 2}
FACT = {"prompt": TWICE, "target": " Asia", "subject": "Rome", "subject_at": 8}
CALLS = [  # the kinds and arguments that the released file lacks
    ("predict", {"prompt": "So", "subject": "So"}, requests.PredictRequest(prompt="So", subject="So", edits=())),
    (
        "trace_edits",
        ABOUT | {"answer": "Asia", "samples": 3, "swap": "Paris"},
        requests.TraceEditsRequest(**ABOUT, answer="Asia", settings=TraceSettings(3, swap="Paris"), edits=()),
    ),
    (
        "trace_average",
        {"facts": None, "count": 50, "noise": 0.5},
        requests.TraceAverageRequest(count=50, settings=TraceSettings(noise=0.5), edits=()),
    ),
    (
        "edit",
        ABOUT | {"target": "Asia", "method": "ft+l", "layer": 1, "steps": 3},
        requests.EditRequest(fact=Fact(TWICE, "Asia", "Rome", subject_at=8), editor=editor("ft+l", layer=1, steps=3)),
    ),
    (
        "edit",
        {"prompt": "it is in", "target": "Asia", "method": "kn", "steps": 3, "statistics": "none"},
        requests.EditRequest(fact=Fact("it is in", "Asia"), editor=editor("kn", steps=3)),
    ),
    (
        "edit_many",
        {"facts": [FACT], "statistics": "none", "keep_harmful": True, "method": "memit"},
        requests.EditManyRequest(facts=(Fact(**FACT),), editor=editor("memit", statistics="none"), keep_harmful=True),
    ),
    (
        "compare",
        {"prompts": ["a", "b"], "decoding": {"temperature": 0.7, "seed": 3}},
        requests.CompareRequest(prompts=("a", "b"), decoding=Decoding(temperature=0.7, seed=3), edits=()),
    ),
    ("unknown", {}, None),
]


@pytest.mark.parametrize(("method", "arguments", "expected"), CALLS)
def test_a_call_becomes_its_request(tmp_path, method, arguments, expected):
    path = version_1_workspace(tmp_path / "old.lmspace")
    call = json.dumps({"method": method, "arguments": arguments})
    sql(path, f"UPDATE entries SET entry = json_set(entry, '$.call', json('{call}')) WHERE rowid = 2")
    contents = inspector.read_workspace(path)
    assert (list(contents.entries.values())[1].request, contents.damaged) == (expected, [])


@pytest.mark.whole_statistics
def test_the_released_entries_scripts_give_what_was_stored(tmp_path, folder):
    path = version_1_workspace(tmp_path / "old.lmspace")
    sql(path, f"UPDATE entries SET entry = json_set(entry, '$.weights.model', '{folder}')")
    entries = inspector.read_workspace(path).entries
    trace, severed, edit, generations, _ = entries.values()

    def again(entry):
        return run_script(as_python(entry, entries, pytest.fail, "cpu"))

    assert trace.trace.provenance.request == trace.request
    assert again(trace)["trace"].grids["mlp"].effect == pytest.approx(trace.trace.grids["mlp"].effect, abs=1e-6)
    assert again(severed)["severed"].paths["intact"].effect == pytest.approx(severed.sheets[0].values[0], abs=1e-6)
    assert str(again(edit)["result"].edit) == edit.title
    (pair,) = again(generations)["comparisons"]
    assert (pair.prompt.text, pair.before, pair.after) == generations.table[1]
