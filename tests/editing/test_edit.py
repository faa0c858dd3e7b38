"""What an edit records, and the digest that names it."""

from dataclasses import replace

import numpy as np
import pytest

from inspector import Fact, Probe, editor
from inspector.editing.edit import Edit
from inspector.storage.paths import resource
from inspector.text.prompt_format import PromptFormat
from tests import tiny
from tests.support.editing import edit
from tests.support.toy_editor import AddedVector

IN_ASIA = Fact("Rome is in", " Asia", "Rome")
IN_EUROPE = replace(IN_ASIA, target=" Europe")
ONES = np.ones(48, "f")


def reloaded(lm, path):
    lm.save_edits(path)
    fresh = tiny.inspector()
    fresh.load_edits(path)
    return fresh.edits


def test_edits_without_matrix_updates_differ_by_all_that_makes_them(lm, tmp_path):
    bare = Edit((IN_ASIA,), "prompting", ())
    edits = [
        bare,
        replace(bare, facts=(IN_EUROPE,)),
        replace(bare, facts=(replace(IN_ASIA, prompt="Rome lies in"),)),
        replace(bare, method="another"),
        replace(bare, settings={"strength": 2}),
        replace(bare, format=PromptFormat(prefix="User: ")),
        replace(bare, interventions=(AddedVector(1, ONES),)),
        replace(bare, interventions=(AddedVector(1, ONES),), facts=(IN_EUROPE,)),
        replace(bare, interventions=(AddedVector(2, ONES),)),
        replace(bare, interventions=(AddedVector(1, 2 * ONES),)),
    ]
    digests = [made.digest for made in edits]
    assert len(set(digests)) == len(edits)
    lm.stack.push(*edits)
    assert [loaded.digest for loaded in reloaded(lm, tmp_path / "edits")] == digests


def test_switching_an_edit_or_giving_it_probes_keeps_its_digest():
    made = Edit((IN_ASIA,), "nudge", (AddedVector(1, ONES),))
    probed = replace(IN_ASIA, probes=(Probe("paraphrase", "Rome lies in"),))
    assert made.digest == made.switched(False).digest == replace(made, facts=(probed,)).digest


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("rome", {"layer": 2, "steps": 2, "kl_weight": 1.0, "statistics": "none"}),
        ("memit", {"steps": 2, "layer_count": 2, "statistics": "none"}),
        ("ft+l", {"steps": 2, "radius": 1e-4}),
        ("kn", {"threshold": 0.5}),
    ],
)
def test_an_edits_saved_settings_make_it_again(lm, tmp_path, method, changes):
    made = lm.edit(tiny.PROMPT, "golf", method=method, settings=changes, keep_harmful=True).edit
    assert made.settings == editor(method).settings | changes
    (loaded,) = reloaded(lm, tmp_path / "edits")
    assert (loaded.settings, loaded.title) == (made.settings, made.title)
    assert list(map(type, loaded.settings.values())) == list(map(type, made.settings.values()))
    lm.undo()
    again = lm.edit(loaded.facts[0], method=editor(loaded.method, **loaded.settings), keep_harmful=True)
    assert again.edit.digest == made.digest


def test_a_text_for_key_statistics_is_recorded_by_name_and_content_but_not_by_path(lm, tmp_path):
    corpus = tmp_path / "private" / "corpus.txt"
    corpus.parent.mkdir()
    recorded = []
    for ending in "one", "two":
        corpus.write_text(resource("unrelated.txt").read_text(encoding="utf-8") * 30 + ending, encoding="utf-8")
        recorded.append(edit(lm, steps=1, statistics=corpus).edit.settings["statistics"])
    assert recorded[0] != recorded[1]
    assert all(name.startswith("corpus.txt (") for name in recorded)
    lm.save_edits(tmp_path / "edits")
    assert b"private" not in (tmp_path / "edits").read_bytes()
