import json
import os
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inspector import InspectorError
from inspector.models.model import identity
from tests import tiny
from tests.support.editing import edit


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
    metadata = {"format": "lm-inspector-edits", "version": "1", "model": "tiny", "model_identity": lm.info.identity}
    metadata["edits"] = json.dumps([record | changes.pop("record", {})])
    safetensors.numpy.save_file(tensors | changes.pop("tensors", {}), path, metadata | changes)
    return path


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
