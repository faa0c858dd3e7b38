"""FT, FT+L and MEMIT, edits of many facts, and the stack and export with all of them."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import Fact, InspectorError, Probe
from inspector.editing.edit import Edit
from inspector.editing.interventions import MatrixUpdate
from inspector.editing.methods import memit
from inspector.editing.methods.locate_edit import covariance
from inspector.editing.methods.locate_edit.contexts import prefixes, subject_rows
from inspector.facts.records import bundled
from inspector.jobs import finish
from inspector.models.runtime.kernels import as_matrix
from tests import oracles, tiny
from tests.support.editing import edit, perplexity, plain_answer, plain_twin

FACTS = [Fact(tiny.PROMPT, "golf"), Fact("So New York is in", "Asia", "New York"), Fact("France is in", "Rome")]

STEPWISE = "rome", "memit", "ft", "ft+l"


def matrix(network, layer):
    projection = oracles.site(network, "projection", layer)
    return as_matrix(projection, projection.weight.detach())


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize(("method", "radius"), [("ft", np.inf), ("FT-L", 2e-3)])
def test_fine_tuning_equals_adam_on_the_plain_model(family, method, radius):
    lm, twin = tiny.inspector(family), tiny.network(family)
    result = edit(lm, "New York", method=method, steps=8)
    prompt = lm.model.tokenizer.prompt(tiny.PROMPT)
    target = lm.model.tokenizer.answer(prompt, "New York").ids
    weight = oracles.site(twin, "projection", 1).weight.requires_grad_()
    original, optimiser = weight.detach().clone(), torch.optim.Adam([weight], lr=5e-4)
    for _ in range(8):
        optimiser.zero_grad()
        logits = twin(torch.tensor([prompt.ids + target])).logits[0, len(prompt.ids) - 1 : -1]
        torch.nn.functional.cross_entropy(logits, torch.tensor(target)).backward()
        optimiser.step()
        weight.data.clamp_(original - radius, original + radius)
    # Adam's step has the sign of a gradient that rounding alone can decide, so a few weights may differ.
    assert ((matrix(lm.model.network, 1) - matrix(twin, 1)).abs() > 2e-5).float().mean() < 0.005
    assert 1e-3 < np.abs(result.edit.interventions[0].right).max() <= radius * 1.0001
    assert result.p_target_after > result.p_target_before


def test_memit_is_the_papers_least_squares(lm, monkeypatch):
    deltas = []
    optimise_value = memit.optimise_value

    def noting(*arguments):
        delta, optimisation = yield from optimise_value(*arguments)
        deltas.append(delta)
        return delta, optimisation

    monkeypatch.setattr(memit, "optimise_value", noting)
    result = lm.edit_many(FACTS, layer=2, steps=4, keep_harmful=True)
    assert result.edit.layers == [0, 1, 2]
    words, twin = finish(prefixes(lm.model)), tiny.network()
    tokenizer = lm.model.tokenizer
    rows = [subject_rows(tokenizer, tokenizer.prompt(fact.prompt, fact.subject), words, 6) for fact in FACTS]

    def means(kind, layer):
        """For each fact, the weighted mean of a module's input or output at the subject's last token."""
        seen = []

        def note(_, inputs, output):
            seen.append((inputs[0] if kind == "projection" else output)[0, -1].double())

        with oracles.site(twin, kind, layer).register_forward_hook(note):
            for row in (row for own in rows for row in own):
                twin(torch.tensor([list(row)]))
        return torch.stack([(own[0] + own.mean(dim=0)) / 2 for own in torch.stack(seen).split(list(map(len, rows)))])

    z = means("hidden", 2) + torch.stack(deltas)
    for layer in range(3):
        with lm.original():
            factor = finish(covariance.key_statistics(lm.model, layer, memit.Memit.ridge)).double()
        c, keys, residual = factor @ factor.T, means("projection", layer), (z - means("hidden", 2)) / (3 - layer)
        weight = memit.Memit.covariance_weight * (keys @ c.inverse() * keys).sum(dim=1).mean()
        matrix(twin, layer).add_((residual.T @ keys @ (weight * c + keys.T @ keys).inverse()).float())
        torch.testing.assert_close(matrix(lm.model.network, layer), matrix(twin, layer), atol=2e-4, rtol=0)


@pytest.mark.parametrize("method", ["rome", "ft"])
def test_many_facts_in_sequence_equal_one_edit_after_another(lm, method):
    lm.edit_many(FACTS, method=method, layer=1, steps=3, keep_harmful=True)
    other = tiny.inspector()
    for fact in FACTS:
        other.edit(fact, method=method, layer=1, steps=3, keep_harmful=True)
    assert (len(lm.edits), len(other.edits)) == (1, 3)
    assert ((matrix(lm.model.network, 1) - matrix(other.model.network, 1)).abs() > 1e-4).float().mean() < 0.005


def test_facts_that_cannot_be_used_are_named_and_the_last_target_wins(lm):
    facts = [FACTS[0], Fact("Rome is in", "Asia", "Paris"), Fact(tiny.PROMPT, "baseball"), Fact("the sky is", "red")]
    facts.append(Fact("So Rome is in", "Asia", probes=(Probe("paraphrase", "word " * 300),)))
    result = lm.edit_many(facts, steps=1, keep_harmful=True)
    assert [fact.target for fact in result.edit.facts] == [" baseball"]
    assert "Rows skipped: 3" in result.summary
    assert "“Paris” is not in the prompt" in result.skipped[0]
    for bad in [], facts[1:2], [("Rome is in", "Asia")]:
        with pytest.raises(InspectorError):
            lm.edit_many(bad)
    assert len(lm.edits) == 1


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("method", [*STEPWISE, "kn"])
def test_every_editor_is_saved_exported_and_undone(family, method, tmp_path):
    lm = tiny.inspector(family)
    before = tiny.weights(lm.model)
    result = edit(lm, "golf", method=method, steps=6, layer=None if method == "kn" else 1)
    assert result.p_target_after > result.p_target_before
    assert len(tiny.changed(lm.model, before)) == len(result.edit.layers)

    lm.save_edits(tmp_path / "edits")
    fresh = tiny.inspector(family)
    fresh.load_edits(tmp_path / "edits")
    assert not tiny.changed(fresh.model, tiny.weights(lm.model))
    assert (fresh.edits[0].facts, fresh.edits[0].how) == (result.edit.facts, result.edit.how)

    with lm.original():  # the edits are exported, whichever weights are on show
        lm.export(tmp_path / "model")
    assert plain_answer(tmp_path / "model", tiny.PROMPT, 20).rstrip("\ufffd") == result.after
    lm.undo()
    assert not tiny.changed(lm.model, before)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from(["push", "remove", "switch", "undo", "redo"]), st.integers(0, 9)), max_size=25)
)
def test_the_weights_are_always_the_sum_of_the_edits_that_are_on(actions):
    lm, random = tiny.inspector(), np.random.RandomState(0)
    states, at, off = [[]], 0, set()  # an independent history of the stack
    for action, number in actions:
        now = states[at]
        if action == "push":
            left = None if number % 3 else random.randn(48, 2).astype("f")
            right = random.randn(48 if left is None else 2, 192).astype("f")
            lm.stack.push(new := Edit((FACTS[0],), "rome", (MatrixUpdate(number % 2, left, right),)))
            states, at = [*states[: at + 1], [*now, new]], at + 1
        elif action == "remove" and now:
            lm.remove(gone := now[number % len(now)])
            states, at = [*states[: at + 1], [kept for kept in now if kept is not gone]], at + 1
        elif action == "switch" and now:
            off ^= {chosen := now[number % len(now)]}
            lm.switch(chosen, chosen not in off)
        elif action in ("undo", "redo") and 0 <= at + (step := 1 if action == "redo" else -1) < len(states):
            getattr(lm, action)()
            at += step
    twin = tiny.network()
    for update in (made.interventions[0] for made in states[at] if made not in off):
        matrix(twin, update.layer).add_(
            torch.tensor(update.right if update.left is None else update.left @ update.right)
        )
    assert [(made.digest, made.on) for made in lm.edits] == [(made.digest, made not in off) for made in states[at]]
    torch.testing.assert_close(plain_twin(lm).state_dict(), twin.state_dict(), atol=1e-5, rtol=0)
    for made in lm.edits:
        lm.switch(made, False)
    assert not tiny.changed(lm.model, tiny.network().state_dict())


def test_a_switched_off_edit_stays_off_in_its_file(lm, tmp_path):
    first = edit(lm, "golf", steps=1).edit
    lm.save_edits(tmp_path / "on")
    edit(lm, "Rome", steps=1)
    lm.switch(first, False)
    lm.save_edits(tmp_path / "off")
    fresh = tiny.inspector()
    fresh.load_edits(tmp_path / "off")
    assert [loaded.on for loaded in fresh.edits] == [False, True]
    assert not tiny.changed(fresh.model, tiny.weights(lm.model))
    fresh.load_edits(tmp_path / "on")
    assert [loaded.on for loaded in fresh.edits] == [True, True]


@pytest.mark.slow
@pytest.mark.real
@pytest.mark.parametrize("method", STEPWISE)
def test_every_editor_takes_on_gpt2_with_its_defaults(real, method):
    assert real().edit("The Space Needle is in downtown", "Paris", method=method).took


@pytest.mark.slow
@pytest.mark.real
def test_memit_writes_twenty_facts_into_gpt2(real):
    lm = real()
    before, facts = perplexity(lm), bundled().facts[:20]
    result = lm.edit_many(facts)
    said = [lm.generate(fact.prompt, 3).startswith(f" {fact.target}") for fact in facts]
    assert list(result.held) == said
    assert sum(said) >= 18
    assert perplexity(lm) < 1.05 * before
