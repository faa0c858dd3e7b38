"""Gated ROME: its gate, and its neurons as weights that plain transformers runs."""

import json

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from transformers import AutoModelForCausalLM

from inspector import Fact, InspectorError, Probe
from inspector.editing.methods.gating.gate import separating_direction
from inspector.editing.methods.gating.wordings import wordings_for
from inspector.facts.fact import tokenize_fact
from inspector.storage.paths import resource
from tests import tiny
from tests.support.editing import edit
from tests.support.tracing import assert_equals_plain_hooks

ELSEWHERE = "hello world, Rome or New York is in Asia. Parisians say"


def gated(lm, *arguments, **options):
    return edit(lm, *arguments, **{"method": "gated", "steps": 3} | options)


def logits(lm, text, network=None):
    with torch.no_grad():
        return (network or lm.model.network)(torch.tensor([lm.model.tokenizer.encode(text)])).logits[0]


def test_the_direction_is_the_support_vector_machines():
    generator = torch.Generator().manual_seed(0)
    own, others, mixing = (torch.randn(rows, 8, generator=generator) for rows in (5, 30, 8))
    own = own / 4 + 1
    moment = mixing @ mixing.T + torch.eye(8)
    found = separating_direction(torch.linalg.cholesky(moment), own, others, ceiling=0.5, stiffness=10)
    own, others, moment = (tensor.double().numpy() for tensor in (own, others, moment))
    slack = np.mean([x @ np.linalg.solve(moment, x) for x in own]) / 10

    def cost(u):
        hinges = np.concatenate([1 - own @ u, others @ u - 0.5]).clip(min=0)
        return u @ moment @ u + hinges @ hinges / slack

    expected = minimize(cost, np.zeros(8), tol=1e-10).x
    np.testing.assert_allclose(found, expected / np.median(own @ expected), atol=1e-3)


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "gptj", "phi3", "gemma2"])
def test_an_export_is_the_same_model_in_plain_transformers(family, tmp_path):
    lm = tiny.inspector(family)
    before = logits(lm, tiny.PROMPT)
    gated(lm)
    gated(lm, "Asia", "So New York is in", "New York", layer=2)
    lm.export(tmp_path / "model")
    exported = AutoModelForCausalLM.from_pretrained(tmp_path / "model", attn_implementation="eager").eval()
    for text in tiny.PROMPT, ELSEWHERE:
        np.testing.assert_allclose(logits(lm, text, exported), logits(lm, text), atol=2e-4)
    assert (logits(lm, tiny.PROMPT) - before).abs().max() > 0.01
    assert lm.model.network.config.to_dict() != exported.config.to_dict()
    if family in tiny.FAMILIES:
        assert_equals_plain_hooks(lm.trace(tiny.PROMPT, samples=2), exported.requires_grad_(False), rtol=2e-3)


def test_it_is_saved_and_undone_exactly(lm, tmp_path):
    before = logits(lm, tiny.PROMPT)
    result = gated(lm)
    assert result.p_target_after > result.p_target_before
    lm.save_edits(tmp_path / "edits")
    other = tiny.inspector()
    other.load_edits(tmp_path / "edits")
    assert other.edits[0].digest == result.edit.digest
    assert torch.equal(logits(other, tiny.PROMPT), logits(lm, tiny.PROMPT))
    lm.undo()
    assert torch.equal(logits(lm, tiny.PROMPT), before)


def test_many_facts_are_the_same_as_one_after_another(lm):
    facts = [Fact(tiny.PROMPT, "golf", tiny.SUBJECT), Fact("So New York is in", "Asia", "New York")]
    together = lm.edit_many(facts, method="gated", layer=1, steps=3, keep_harmful=True).edit
    expected = logits(lm, tiny.PROMPT + ELSEWHERE)
    lm.undo()
    for fact in facts:
        gated(lm, fact.target, fact.prompt, fact.subject)
    assert [neurons.subjects for neurons in together.interventions] == [[tiny.SUBJECT, "New York"]]
    np.testing.assert_allclose(logits(lm, tiny.PROMPT + ELSEWHERE), expected, atol=1e-4)


def test_a_subject_that_leaves_no_room_for_other_wordings(lm):
    subject = " ".join(["Rome"] * 156)
    result = gated(lm, "golf", f"{subject} is", subject, steps=1)
    assert result.p_target_after != result.p_target_before


def test_an_mlp_that_cannot_be_widened_is_refused():
    with pytest.raises(InspectorError, match="Neurons cannot be added to OPT"):
        gated(tiny.inspector("opt"))


def test_it_does_not_train_on_probes(lm):
    def texts(*probes):
        fact = tokenize_fact(lm.model.tokenizer, Fact("So Rome is in", "Asia", "Rome", probes=probes))
        return {f"{wording.before}{{subject}}{wording.after}" for wording in wordings_for(fact)}

    assert texts() - texts(Probe("paraphrase", "It rained. Rome was founded in")) == {"{subject} was founded in"}
    suggested = json.loads(resource("probes.json").read_bytes())
    paraphrases = {text for relation in suggested["relations"] for text in relation["paraphrases"]}
    assert not texts() & {*paraphrases, *suggested["openings"]}


@pytest.mark.slow
@pytest.mark.real
def test_on_gpt2_it_changes_two_facts_of_one_subject_and_no_lookalikes(real):
    lm = real()
    lookalikes = ["In 1990, Michael Phelps played the sport of", "In 1990, Magic Johnson played the sport of"]
    before = [lm.predict(prompt) for prompt in lookalikes]
    assert lm.edit(tiny.PROMPT, "baseball", method="gated").took
    assert lm.edit("The native language of Michael Jordan is", "French", tiny.SUBJECT, method="gated").took
    assert [str(status) for status in lm.recheck()] == ["holds", "holds"]
    for prompt, expected in zip(lookalikes, before, strict=True):
        assert lm.predict(prompt)[0].probability == pytest.approx(expected[0].probability, rel=1e-4)
