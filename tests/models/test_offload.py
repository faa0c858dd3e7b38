"""A model that does not fit on its device gives what it gives when it does."""

import gc

import numpy as np
import pytest
import torch

import inspector
from inspector import InspectorError
from inspector.models.likelihood import partial_pass_works
from inspector.models.runtime import hardware, offload
from inspector.storage import disk_usage
from tests import tiny
from tests.support.editing import edit, plain_answer
from tests.support.tracing import assert_equals_plain_hooks

LAYERS = 16


def cramped(monkeypatch, folder, device="cpu"):
    """With room for too few of its blocks, even in half precision."""
    size = 4 * inspector.load(folder, "cpu").info.parameters
    with monkeypatch.context() as patch:
        patch.setattr(hardware, "free_bytes", lambda _: hardware.WORKING_MEMORY + 0.52 * size)
        return inspector.load(folder, device)


def away(lm):
    return [name for name, parameter in lm.model.network.named_parameters() if parameter.is_meta]


@pytest.mark.parametrize(
    ("family", "device"),
    [
        ("llama", "cpu"),
        *(pytest.param(family, "cpu", marks=pytest.mark.slow) for family in ("gpt2", "gpt_neox")),
        *(pytest.param(family, "cuda", marks=pytest.mark.gpu) for family in tiny.FAMILIES),
    ],
)
def test_it_traces_scores_edits_and_exports(family, device, tmp_path, monkeypatch):
    folder = tiny.save(tmp_path / "model", family, num_hidden_layers=LAYERS, initializer_range=0.08)
    lm, whole = cramped(monkeypatch, folder, device), inspector.load(folder, "cpu")
    assert lm.info.device.endswith("CPU + disk" if device == "cpu" else " + RAM")
    assert (lm.info.identity, lm.info.precision, partial_pass_works(lm.model)) == (whole.info.identity, "fp32", True)
    before = away(lm)
    trace = lm.trace("So Rome is", "Rome", samples=2)
    assert_equals_plain_hooks(trace, tiny.network(family, num_hidden_layers=LAYERS, initializer_range=0.08))
    scores = ([score.log_likelihoods for score in opened.bench("choices", limit=6).scores] for opened in (lm, whole))
    np.testing.assert_allclose(*scores, atol=2e-3)
    assert away(lm) == before

    for method, target in ("rome", "New York"), ("ft+l", "Asia"), ("kn", "golf"):
        options = {"method": method} | (
            {"layer": None} if method == "kn" else {"layer": 2, "steps": 3, "statistics": "none"}
        )
        ours, theirs = (edit(opened, target, **options) for opened in (lm, whole))
        assert ours.p_target_after == pytest.approx(theirs.p_target_after, rel=0.01)
        assert (ours.before, ours.after) == (theirs.before, theirs.after)
    lm.export(tmp_path / "edited")
    assert plain_answer(tmp_path / "edited", tiny.PROMPT, 20).rstrip("\ufffd") == ours.after
    for _ in range(3):
        lm.undo()
    again = lm.trace("So Rome is", "Rome", samples=2)
    np.testing.assert_array_equal(again.grids["mlp"].probability, trace.grids["mlp"].probability)


@pytest.mark.parametrize("family", ["mixtral", "opt", "gemma3", "bloom"])
def test_other_layouts_and_half_precision_files_score_alike(family, tmp_path, monkeypatch, home):
    tiny.network(family, num_hidden_layers=LAYERS, layer_types=None).bfloat16().save_pretrained(tmp_path / "model")
    tiny.tokenizer().save_pretrained(tmp_path / "model")
    lm, whole = cramped(monkeypatch, tmp_path / "model"), inspector.load(tmp_path / "model", "cpu")
    assert away(lm)
    scores = ([score.log_likelihoods for score in opened.bench("choices", limit=3).scores] for opened in (lm, whole))
    np.testing.assert_allclose(*scores, atol=2e-3)
    del lm
    gc.collect()
    assert not list(home.glob("cache/offload-*"))


def test_files_that_change_are_noticed_and_abandoned_folders_cleared(tmp_path, monkeypatch, home):
    (abandoned := home / "cache/offload-old").mkdir(parents=True)
    (abandoned / "in use").touch()
    folder = tiny.save(tmp_path / "model", num_hidden_layers=LAYERS)
    first, second = cramped(monkeypatch, folder), cramped(monkeypatch, folder)
    assert (abandoned.exists(), len(list(home.glob("cache/offload-*")))) == (False, 2)
    assert first.predict("So") == second.predict("So")
    tiny.save(folder, seed=1, num_hidden_layers=LAYERS)
    with pytest.raises(InspectorError, match="have changed"):
        first.predict("So")


def test_a_gradient_keeps_no_fetched_weights(tmp_path, monkeypatch):
    lm, kept = cramped(monkeypatch, tiny.save(tmp_path / "model", num_hidden_layers=LAYERS)), []
    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(kept.append, lambda _: None):
        lm.model.mlp(0)(torch.ones(1, 48, requires_grad=True))
    assert 0 < max(tensor.numel() for tensor in kept) < 48 * 48


def test_a_model_far_too_large_is_refused(folder, monkeypatch):
    monkeypatch.setattr(hardware, "free_bytes", lambda _: hardware.WORKING_MEMORY + 1000)
    with pytest.raises(InspectorError, match="too much to run from disk"):
        inspector.load(folder, "cpu")
    with torch.device("meta"):
        outline = tiny.network("llama", hidden_size=8192, intermediate_size=28672, num_hidden_layers=80)
    for free, possible in (24e9, False), (48e9, True):
        monkeypatch.setattr(hardware, "free_bytes", lambda _, free=free: free)
        assert bool(offload.device_map(outline, torch.device("cpu"))) == possible


def test_clearing_caches_spares_what_a_running_model_needs(tmp_path, monkeypatch, home):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    lm = cramped(monkeypatch, tiny.save(tmp_path / "hub/models--some--one/snapshots/a", num_hidden_layers=LAYERS))
    expected = lm.generate(tiny.PROMPT, 3)
    (home / "cache/stale").mkdir()
    caches, *_, files = disk_usage.uses()
    disk_usage.clear(caches)
    assert [path.name[:8] for path in (home / "cache").iterdir()] == ["offload-"]
    with pytest.raises(InspectorError, match="running from these files"):
        disk_usage.clear(files)
    assert lm.generate(tiny.PROMPT, 3) == expected
