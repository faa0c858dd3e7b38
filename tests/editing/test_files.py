import json
import os
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors import safe_open

from inspector import Fact, InspectorError, Probe
from inspector.editing.edit import Edit
from inspector.editing.files import save_edits
from inspector.models.model import identity
from inspector.text.prompt_format import PLAIN, PromptFormat
from tests import tiny
from tests.support.editing import edit
from tests.support.toy_editor import AddedVector


@pytest.fixture
def saved(lm, tmp_path):
    edit(lm, "golf", steps=2)
    edit(lm, "<b>=A1</b>", layer=2, steps=2)
    lm.save_edits(path := tmp_path / "edits.safetensors")
    return path


def version_1_file(path, lm, **changes):
    """The format as docs/formats.md gives it, written without the product."""
    tensors = {"0.left": np.full((48, 1), 0.5, "f"), "0.right": np.full((1, 192), 0.25, "f")}
    record = {"prompt": "Rome is in", "subject": "Rome", "target": " Asia", "method": "rome", "layer": 2}
    record |= changes.pop("record", {})
    tensors |= changes.pop("tensors", {})
    return written_file(path, lm, "1", [record], tensors, changes)


def written_file(path, lm, version, records, tensors, changes=None):
    metadata = {
        "format": "lm-inspector-edits",
        "version": version,
        "model": "tiny",
        "model_identity": lm.info.identity,
        "edits": json.dumps(records),
    }
    safetensors.numpy.save_file(tensors, path, metadata | (changes or {}))
    return path


def version_of(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()["version"]


def test_a_saved_file_gives_the_same_weights_once(lm, saved):
    fresh = tiny.inspector()
    fresh.load_edits(saved)
    fresh.load_edits(saved)
    assert not tiny.changed(fresh.model, tiny.weights(lm.model))
    assert list(map(str, fresh.edits)) == list(map(str, lm.edits))
    # Two vectors an edit, and its description.
    assert sorted(array.size for array in safetensors.numpy.load_file(saved).values()) == [48, 48, 192, 192]
    assert saved.stat().st_size < 5000


def test_version_1_opens(lm, tmp_path):
    before = lm.model.mlp_out(2).weight
    lm.load_edits(version_1_file(tmp_path / "v1", lm))
    assert torch.equal(lm.model.mlp_out(2).weight, before + 0.125)


def test_files_of_all_versions_open_whole_beside_each_other_and_are_saved_as_one(lm, tmp_path):
    probe = {"kind": "neighbour", "prompt": "Milan is in", "answer": "Italy"}
    stored = {"prompt": "Rome, Rome is in", "subject": "Rome", "subject_at": 6, "target": " Asia", "true": "Italy"}
    stored["probes"] = [probe]
    fact = Fact("Rome, Rome is in", " Asia", "Rome", "Italy", (Probe(**probe),), subject_at=6)
    record = {"on": True, "facts": [stored]}

    def rank_one(name, rows, columns, value):
        return {f"{name}.left": np.ones((rows, 1), "f"), f"{name}.right": np.full((1, columns), value, "f")}

    version_2 = (
        [record | {"method": "memit", "layers": [0, 1]}, record | {"method": "ft", "layers": [3], "on": False}],
        rank_one("0.0", 48, 192, 0.5) | rank_one("0.1", 48, 192, 0.25) | {"1.3.right": np.ones((48, 192), "f")},
    )
    version_3 = (
        [record | {"method": "mend", "layers": [3, 3], "parts": [0, 1]}],
        rank_one("0.3", 48, 192, 2) | rank_one("0.3.in1", 192, 48, 4),
    )
    newest = {"method": "nudge", "title": "Nudge", "layers": [], "settings": {"strength": 2.5}}
    newest["prompt_format"] = {"start_token": False, "prefix": "User: ", "suffix": "\n"}
    newest["interventions"] = [{"kind": AddedVector.kind, "layer": 1}]
    version_4 = [record | newest], {"0.other.0.vector": np.full(48, 0.5, "f")}

    lm.load_edits(version_1_file(tmp_path / "1", lm))
    for version, (records, tensors) in {"2": version_2, "3": version_3, "4": version_4}.items():
        lm.load_edits(written_file(tmp_path / version, lm, version, records, tensors))
    lm.save_edits(tmp_path / "all")
    fresh = tiny.inspector()
    fresh.load_edits(tmp_path / "all")

    twin = tiny.network()
    mlps = [block.mlp for block in twin.transformer.h]
    for mlp, change in zip(mlps, (0.5, 0.25, 0.125, 2), strict=True):
        mlp.c_proj.weight += change
    mlps[3].c_fc.weight += 4
    for opened in lm, fresh:
        assert not tiny.changed(opened.model, twin.state_dict())
        assert [(loaded.how, loaded.on, loaded.settings) for loaded in opened.edits] == [
            ("ROME at layer 2", True, {}),
            ("MEMIT at layers 0–1", True, {}),
            ("FT at layer 3", False, {}),
            ("MEND at layer 3", True, {}),
            ("Nudge at layer 1", True, {"strength": 2.5}),
        ]
        assert [loaded.facts for loaded in opened.edits] == [(Fact("Rome is in", " Asia", "Rome"),), *[(fact,)] * 4]
        assert [loaded.format for loaded in opened.edits] == [*[PLAIN] * 4, PromptFormat(prefix="User: ", suffix="\n")]
        assert opened.edits[-1].interventions[0].vector.tolist() == [0.5] * 48
    assert [loaded.digest for loaded in fresh.edits] == [loaded.digest for loaded in lm.edits]


def test_a_file_gets_the_oldest_version_that_holds_its_edits(lm, saved):
    """An earlier release must refuse what it would apply only in part, or in the wrong format."""
    assert version_of(saved) == "2"
    first = lm.edits[0]
    for newer in (
        replace(first, format=PromptFormat(prefix="User: ")),
        replace(first, interventions=(*first.interventions, AddedVector(1, np.ones(48, "f")))),
        Edit(first.facts, "prompting", ()),
    ):
        save_edits(saved, lm.info.name, lm.info.identity, [lm.edits[1], newer])
        assert version_of(saved) == "4"


@pytest.mark.real
def test_gpt2s_identity_never_changes(real):
    """Saved edit files name their model by it."""
    assert real().info.identity == "f7db58ee6c9ef2494ef5f4d01b9fc99a"


def test_identity_follows_the_weights_not_the_precision(lm):
    assert tiny.inspector(to=torch.bfloat16).info.identity == lm.info.identity
    network = tiny.network()
    network.transformer.wte.weight[7, 1] += 0.1
    assert identity(network) != lm.info.identity


def test_another_models_file_is_refused_with_both_names(saved):
    with pytest.raises(InspectorError, match=r"made for tiny-gpt2-0 .* open model is tiny-gpt2-1"):
        tiny.inspector(seed=1).load_edits(saved)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": "5"}, "newer"),
        ({"format": "pt"}, "not an edit file"),
        ({"edits": "[{"}, "damaged"),
        ({"record": {"layer": "2"}}, "damaged"),
        ({"record": {"layer": 9}}, "layer 9"),
        ({"tensors": {"0.left": np.ones((5, 1), "f")}}, "does not fit"),
        ({"tensors": {"0.left": np.full((48, 1), np.inf, "f")}}, "not finite"),
    ],
)
def test_bad_files_change_nothing(lm, tmp_path, changes, message):
    before = tiny.weights(lm.model)
    with pytest.raises(InspectorError, match=message):
        lm.load_edits(version_1_file(tmp_path / "bad", lm, **changes))
    assert not lm.edits
    assert not tiny.changed(lm.model, before)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 1500), st.binary(max_size=3))
def test_damage_gives_a_message_or_whole_edits(lm, tmp_path, position, junk):
    path = version_1_file(tmp_path / "damaged", lm)
    content = path.read_bytes()
    path.write_bytes(content[:position] + junk + (content[position + len(junk) :] if junk else b""))
    with suppress(InspectorError):
        lm.load_edits(path)
        lm.undo()
    assert not lm.edits


def test_a_failed_save_keeps_the_old_file(lm, saved, monkeypatch):
    content = saved.read_bytes()

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    lm.undo()
    with pytest.raises(InspectorError, match="No space left"):
        lm.save_edits(saved)
    assert saved.read_bytes() == content
    assert not list(saved.parent.glob(".*"))


def test_saving_never_replaces_a_models_weights(lm, saved, tmp_path):
    with pytest.raises(InspectorError, match="not an edit file"):
        lm.save_edits(tiny.save(tmp_path / "model") / "model.safetensors")
