import numpy as np
import pytest
import torch

import inspector
from inspector import Decoding
from inspector.models.runtime import hardware
from tests import tiny
from tests.support.editing import edit
from tests.support.tracing import assert_equals_plain_hooks

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_tracing_equals_plain_hooks_on_the_cpu(family):
    trace = tiny.inspector(family, to="cuda").trace(tiny.PROMPT, answer="New York", samples=3)
    assert_equals_plain_hooks(trace, tiny.network(family))


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("method", ["rome", "gated", "memit", "ft+l"])
def test_editing_equals_the_cpu(family, method, tmp_path, monkeypatch):
    results, models = [], [tiny.inspector(family, to=device) for device in ("cpu", "cuda")]
    for lm in models:
        monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / lm.model.device.type))
        results.append(edit(lm, steps=6, method=method))
    np.testing.assert_allclose(*(result.optimisation.probabilities for result in results), rtol=0.05)
    models[1].save_edits(tmp_path / "edits")
    models[0].undo()
    models[0].load_edits(tmp_path / "edits")
    assert models[0].generate(tiny.PROMPT, Decoding(20)) == results[1].after


@pytest.mark.parametrize("method", ["kn", "ke", "mend"])
def test_the_other_editors_equal_the_cpu(method, tmp_path, monkeypatch):
    results = []
    for device in "cpu", "cuda":
        monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / device))
        lm = tiny.inspector(to=device)
        if method != "kn":
            lm.train(method, steps=3)
        results.append(edit(lm, method=method).p_target_after)
    assert results[1] == pytest.approx(results[0], rel=0.1)


def test_swaps_severed_paths_heads_and_the_lens_equal_the_cpu():
    def numbers(lm):
        trace, swapped = (lm.trace(tiny.PROMPT, answer="golf", samples=2, swap=each) for each in (None, "Rome"))
        grids = swapped.grids["mlp"], lm.severed(trace).paths["mlp"], lm.heads(trace, token=-1, layer=2).effects
        return [*(grid.probability for grid in grids), lm.lens(trace).sayings["mlp"].answer]

    for pair in zip(*(numbers(tiny.inspector(to=device)) for device in ("cpu", "cuda")), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_gpu_is_chosen_and_undo_is_exact(folder, dtype, monkeypatch):
    monkeypatch.setattr(hardware, "choose_precision", lambda *_: dtype)
    lm = inspector.load(folder)
    assert (lm.model.device.type, lm.model.dtype) == ("cuda", dtype)
    before = tiny.weights(lm.model)
    assert lm.trace(tiny.PROMPT).complete
    result = edit(lm, "golf", "So France is in", "France")
    assert result.p_target_after > result.p_target_before
    lm.undo()
    assert not tiny.changed(lm.model, before)


def test_really_running_out_of_memory_shrinks_the_work():
    lm = tiny.inspector(to="cuda", hidden_size=1024, initializer_range=0.03)
    prompt = f"Rome {tiny.PROMPT} {tiny.PROMPT}"
    torch.cuda.reset_peak_memory_stats()
    expected = lm.trace(prompt, "Rome")
    torch.cuda.empty_cache()
    cap = torch.cuda.memory_reserved() + (torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()) / 4
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
    try:
        trace = lm.trace(prompt, "Rome")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    np.testing.assert_allclose(trace.grids["mlp"].probability, expected.grids["mlp"].probability, rtol=1e-3)


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize(
    ("task", "options"), [("choices", {"shots": 2}), ("pairs", {}), ("documents", {"text": tiny.WORDS * 20})]
)
def test_scoring_equals_the_cpu(family, task, options):
    results = [tiny.inspector(family, to=device).bench(task, **options) for device in ("cpu", "cuda")]
    np.testing.assert_allclose(*([score.log_likelihoods for score in each.scores] for each in results), atol=2e-3)
