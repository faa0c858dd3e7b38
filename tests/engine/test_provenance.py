"""A result belongs to the weights, tokenizer and config that made it."""

import json
import math
import shutil

import numpy as np
import pytest
import transformers
from tokenizers import Tokenizer, normalizers

import inspector
from inspector import InspectorError
from inspector.benchmarks.comparisons import panels
from inspector.benchmarks.store.store import Store
from inspector.editing.evaluation import drift
from tests import tiny


def edit(lm, target="golf"):
    return lm.edit(tiny.PROMPT, target, method="ft", steps=3, keep_harmful=True)


def closer_looks(lm, trace):
    heads = lm.heads(trace, token=-1, layer=2)
    return lm.severed(trace).paths["mlp"].probability, lm.lens(trace).sayings["hidden"].answer, heads.effects.effect


def test_closer_looks_at_a_trace_use_its_weights(lm):
    original = lm.trace(tiny.PROMPT, answer="golf", samples=2)
    expected = closer_looks(lm, original)
    edit(lm)
    np.testing.assert_equal(closer_looks(lm, original), expected)

    edited = lm.trace(tiny.PROMPT, answer="golf", samples=2)
    after = lm.trace_edits(tiny.PROMPT, answer="golf", samples=2).after
    expected = closer_looks(lm, edited)
    lm.undo()
    edit(lm, "Rome")  # the first edit can no longer even be redone
    for trace in edited, after:
        np.testing.assert_equal(closer_looks(lm, trace), expected)
    with pytest.raises(InspectorError, match="edits that are not loaded"):
        tiny.inspector().lens(edited)


def change_tokenizer(folder):
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    backend.normalizer = normalizers.Lowercase()
    backend.save(str(folder / "tokenizer.json"))


def change_config(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"activation_function": "relu"}))


@pytest.mark.parametrize("repair", [change_tokenizer, change_config])
def test_a_repaired_folder_is_scored_again(folder, tmp_path, repair):
    own = shutil.copytree(folder, tmp_path / "run/chck_1M")
    ledger = inspector.Ledger()
    ledger.add(own)

    def standing():
        assert not ledger.score(["perplexity"], sample=5, device="cpu")
        (point,) = ledger.standings("perplexity").points
        return point.value

    before, identity = standing(), inspector.load(own, "cpu").info.identity
    repair(own)
    after, lm = standing(), inspector.load(own, "cpu")
    assert lm.info.identity == identity  # so that its edit files still open
    edit(lm)
    original = lm.against_original(lm.bench("perplexity", sample=5)).before
    with lm.original():
        truth = lm.bench("perplexity", sample=5).metrics["bits_per_byte"].value
    assert before != pytest.approx(truth)
    assert [after, original.metrics["bits_per_byte"].value] == pytest.approx([truth, truth])
    (panel,) = panels(Store().results(), {})
    assert (len(panel.bars), len(panel.differences), len(Store().runs())) == (2, 1, 3)


def test_key_statistics_are_not_shared_with_another_config(folder, tmp_path, monkeypatch):
    def digest(model):
        return inspector.load(model, "cpu").edit(tiny.PROMPT, "golf", steps=1, keep_harmful=True).edit.digest

    change_config(own := shutil.copytree(folder, tmp_path / "repaired"))
    digest(folder)
    with_the_others_cache = digest(own)
    monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / "empty"))
    assert with_the_others_cache == digest(own)


def test_a_copy_that_was_saved_again_is_the_same_model(folder, tmp_path):
    transformers.AutoModelForCausalLM.from_pretrained(folder).save_pretrained(tmp_path / "copy")
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(tmp_path / "copy")
    one, other = (inspector.load(place, "cpu").info for place in (folder, tmp_path / "copy"))
    assert one.fingerprint == other.fingerprint


def test_a_trace_finds_its_edit_after_that_was_switched_and_dropped(lm):
    def fine_tune(target):
        return lm.edit(tiny.PROMPT, target, method="ft", steps=1, keep_harmful=True).edit

    first = fine_tune("golf")
    lm.switch(first, False)
    lm.switch(first, True)
    traced = lm.trace(tiny.PROMPT, samples=1)
    expected = lm.lens(traced).sayings["mlp"].answer
    lm.undo()
    fine_tune("Rome")
    del first
    np.testing.assert_array_equal(lm.lens(traced).sayings["mlp"].answer, expected)


def test_mild_edits_may_not_add_up_to_a_damaged_model(lm, monkeypatch):
    def four_percent_each(model):
        yield 1
        changed = sum(name.endswith("c_proj.weight") for name in tiny.changed(model, original))
        return 3 + changed * math.log(1.04)

    def mild(layer, **options):
        return lm.edit(tiny.PROMPT, "golf", method="ft", layer=layer, steps=1, **options)

    original = tiny.weights(lm.model)
    monkeypatch.setattr(drift, "unrelated_loss", four_percent_each)
    results = [mild(layer) for layer in range(3)]
    assert [result.perplexity_change for result in results] == pytest.approx([0.04] * 3)
    assert "All edits together have moved perplexity on unrelated text by +12.5%" in results[-1].summary
    with pytest.raises(InspectorError, match="by 17% over the original weights"):
        mild(3)
    assert len(lm.edits) == 3
    mild(3, keep_harmful=True)
    assert mild(0).total_perplexity_change == pytest.approx(1.04**4 - 1)  # it adds nothing to what was kept


@pytest.mark.parametrize(
    "call",
    [
        lambda lm: lm.edit(tiny.PROMPT, 1975),
        lambda lm: lm.edit(tiny.PROMPT, "golf", 1975),
        lambda lm: lm.trace(tiny.PROMPT, answer=1975),
        lambda lm: lm.generate(1975),
        lambda lm: lm.trace(tiny.PROMPT, swap=1975),
        lambda lm: lm.bench("perplexity", text=1975),
        lambda lm: lm.edit_many([inspector.Fact(tiny.PROMPT, 1975)]),
    ],
)
def test_a_number_in_place_of_text_is_named(lm, call):
    with pytest.raises(InspectorError, match="must be text, not int"):
        call(lm)
