import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from inspector import Decoding, InspectorError
from inspector.editing import apply
from inspector.editing.edit import Edit
from inspector.editing.interventions import MatrixUpdate
from inspector.editing.methods.editor import LayerEditor
from inspector.editing.methods.locate_edit import editor as locate_edit
from inspector.editing.methods.locate_edit.contexts import Contexts
from inspector.editing.methods.registry import EDITORS, editor_named
from inspector.editing.methods.rome import Rome
from inspector.facts.fact import Fact
from inspector.models.runtime.kernels import as_matrix
from inspector.text.prompt_format import PLAIN
from tests import oracles, tiny
from tests.support.editing import edit, hooked_modules, perplexity, plain_twin


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_an_edit_is_one_rank_one_change_that_plain_transformers_sees(family):
    lm = tiny.inspector(family)
    before = tiny.weights(lm.model)
    result = edit(lm, "golf")
    (name,) = tiny.changed(lm.model, before)
    assert name.endswith(f".1.{oracles.SITES[family][2]}.weight")
    values = torch.linalg.svdvals(lm.model.network.state_dict()[name] - before[name])
    assert values[1] < 1e-4 * values[0]

    prompt = lm.model.tokenizer.prompt(tiny.PROMPT)
    target = lm.model.tokenizer.answer(prompt, "golf")
    for network, p, text in (
        (tiny.network(family), result.p_target_before, result.before),
        (plain_twin(lm, family), result.p_target_after, result.after),
    ):
        assert p == pytest.approx(math.exp(oracles.log_probabilities(network, prompt.ids, target.ids).sum()), rel=1e-3)
        assert text == lm.model.tokenizer.decode(oracles.greedy(network, prompt.ids, 20)).rstrip("\ufffd")
    assert result.p_target_after > 2 * result.p_target_before
    assert lm.generate(tiny.PROMPT, Decoding(20)) == result.after


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_edits_stack_and_undo_bit_exactly(dtype):
    lm = tiny.inspector(to=dtype)
    states = [tiny.weights(lm.model)]
    for target, layer in ("golf", 1), ("Rome", 2), ("Asia", 1):
        result = edit(lm, target, layer=layer, steps=5)
        assert result.edit.interventions[0].left.dtype == np.float32
        assert result.p_target_after > result.p_target_before
        states.append(tiny.weights(lm.model))
    with lm.original():
        assert not tiny.changed(lm.model, states[0])
    for state in reversed(states[1:]):
        assert not tiny.changed(lm.model, state)
        lm.undo()
    assert not tiny.changed(lm.model, states[0])
    lm.redo(), lm.redo()
    assert not tiny.changed(lm.model, states[2])


def test_only_the_edited_matrix_exists_twice(lm):
    addresses = {name: tensor.data_ptr() for name, tensor in lm.model.network.named_parameters()}
    edit(lm, steps=2)
    assert sum(tensor.data_ptr() != addresses[name] for name, tensor in lm.model.network.named_parameters()) == 1
    with lm.original():
        assert all(tensor.data_ptr() == addresses[name] for name, tensor in lm.model.network.named_parameters())


@pytest.mark.parametrize("method", [name for name, editor in EDITORS.items() if issubclass(editor, LayerEditor)])
def test_the_weights_are_untouched_at_every_point_where_a_job_can_be_cancelled(lm, method):
    edit(lm, "golf", steps=2)
    before = tiny.weights(lm.model)
    editor = editor_named(method, layer=2, steps=3)
    points = 0
    for _ in apply.rewrite(lm.stack, Fact(tiny.PROMPT, "Rome"), editor, PLAIN, keep_harmful=True, shown_tokens=20):
        points += 1
        assert not tiny.changed(lm.model, before)
        assert len(lm.edits) == 1
        assert not hooked_modules(lm)
    assert points > 10
    assert len(lm.edits) == 2


def test_an_edit_that_is_not_finite_is_rolled_back(lm):
    before = tiny.weights(lm.model)
    width, inner = as_matrix(lm.model.mlp_out(1), lm.model.mlp_out(1).weight).shape
    broken = Edit((), "rome", (MatrixUpdate(1, np.full((width, 1), np.nan, "f"), np.ones((1, inner), "f")),))
    with pytest.raises(InspectorError, match="not finite"):
        lm.stack.push(broken)
    assert not lm.edits
    assert not tiny.changed(lm.model, before)


def test_a_harmful_edit_is_refused(lm, monkeypatch):
    before = tiny.weights(lm.model)
    monkeypatch.setattr(Rome, "harm_limit", -1)
    with pytest.raises(InspectorError, match="would raise perplexity"):
        edit(lm, keep_harmful=False, steps=2)
    assert not tiny.changed(lm.model, before)


def test_an_edit_that_did_not_take_says_so(lm):
    result = edit(lm, layer=3, steps=2)  # nothing reads the subject after the last layer
    assert not result.took
    assert "did not take" in result.summary


@pytest.mark.parametrize(
    "bad",
    [
        {"layer": 4},
        {"layer": -1},
        {"layer": 2.0},
        {"steps": 0},
        {"method": "magic"},
        {"target": ""},
        {"subject": "Nobody"},
        {"statistics": "no-such-file"},
    ],
)
def test_bad_input_is_refused_before_any_work(lm, bad):
    lm.on_progress = pytest.fail
    with pytest.raises(InspectorError):
        edit(lm, **bad)


def test_out_of_memory_uses_fewer_contexts(lm, monkeypatch):
    tried = []
    warnings = []

    def cramped(model, layer, prompts, *rest):
        tried.append(len(prompts))
        if len(prompts) > 3:
            raise torch.OutOfMemoryError
        return Contexts(model, layer, prompts, *rest)

    monkeypatch.setattr(locate_edit, "Contexts", cramped)
    lm.on_progress = lambda progress: warnings.append(progress.warning)
    result = edit(lm, "golf")
    assert tried == [4, 2]
    assert list(filter(None, warnings)) == ["Memory ran out, so this edit is learnt on 2 of its 4 contexts."]
    assert result.p_target_after > 2 * result.p_target_before
    on_two_contexts = edit(tiny.inspector(), "golf", settings={"prefix_count": 1})
    assert result.edit.digest == on_two_contexts.edit.digest


@pytest.mark.parametrize(
    ("target", "after", "took"),
    [(" Niger", " Niger, a", True), (" Niger", " Nigeria", False), ("東京", "東京です", True)],
)
def test_a_longer_word_is_not_the_target(lm, target, after, took):
    result = edit(lm, steps=1, layer=np.int64(1))
    assert type(result.edit.layers[0]) is int
    assert replace(result, edit=replace(result.edit, facts=(Fact("", target),)), after=after).took == took


def test_the_start_token_follows_the_live_edits(lm):
    text, baseline = "France is in New York", lm.generate("France is in New York")
    edit(lm, "Asia", "France is in", "France", steps=1)
    assert lm.trace(text, "New York", samples=1).prompt.has_start_token
    with lm.original():
        assert lm.generate(text) == baseline
        with pytest.raises(InspectorError, match="inside"):
            lm.undo()


@pytest.mark.real
@pytest.mark.parametrize(
    ("prompt", "subject", "target"),
    [
        ("France is located in the continent of", "France", "Asia"),
        ("Linux is developed by", "Linux", "Apple"),
        ("The Space Needle is in downtown", None, "Buenos Aires"),
    ],
)
def test_edits_take_and_leave_gpt2_whole(real, prompt, subject, target):
    lm = real()
    before = perplexity(lm)
    assert lm.edit(prompt, target, subject).took
    assert lm.generate(prompt, Decoding(5)).startswith(f" {target}")
    assert perplexity(lm) == pytest.approx(before, rel=0.02)


@pytest.mark.slow
@pytest.mark.real
def test_moving_one_capital_leaves_the_others(real):
    lm = real()
    assert lm.edit("The capital of France is", "Rome").took
    for country in "Germany", "Spain", "Canada", "Japan":
        assert not lm.generate(f"The capital of {country} is", 1).startswith(" Rome")


@pytest.mark.slow
@pytest.mark.real
def test_ten_edits_to_one_subject(real):
    lm = real()
    before = perplexity(lm)
    for city in ["Rome", "Tokyo", "Cairo", "Berlin", "Lima", "Oslo", "Delhi", "Madrid", "Sydney", "Boston"]:
        assert lm.edit("The Eiffel Tower is in the city of", city).took
    assert lm.generate("The Eiffel Tower is in the city of", Decoding(3)).startswith(" Boston")
    assert perplexity(lm) == pytest.approx(before, rel=0.02)


@pytest.mark.slow
@pytest.mark.real
@pytest.mark.parametrize("name", ["pythia-160m", "SmolLM2-135M"])
def test_other_families_take_an_edit(real, name):
    lm = real(name)
    before = perplexity(lm)
    assert lm.edit("Linux is developed by", "Apple").took
    assert perplexity(lm) == pytest.approx(before, rel=0.02)
