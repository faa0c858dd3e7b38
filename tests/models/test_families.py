"""Every family, as a tiny random model, against plain transformers."""

import math

import numpy as np
import pytest
import torch

from inspector import Decoding, InspectorError
from inspector.jobs import finish
from inspector.models.families import FAMILIES
from inspector.models.likelihood import Completion, packed_log_probabilities, partial_pass_works
from inspector.models.packed import forward
from tests import oracles, tiny
from tests.support.editing import edit, greedy_text, plain_twin
from tests.support.passes import use_plain_passes
from tests.support.tracing import assert_equals_plain_hooks

every_family = pytest.mark.parametrize("family", tiny.VARIANTS)


def test_every_family_has_a_tiny_model():
    assert {name.split()[0] for name in tiny.VARIANTS} == set(FAMILIES)


@every_family
@pytest.mark.parametrize("plain", [False, True])
def test_grids_equal_plain_hooks(family, plain):
    lm = tiny.inspector(family)
    assert partial_pass_works(lm.model)
    if plain:
        use_plain_passes(lm.model)
    trace = lm.trace("So Michael Jordan played the sport of", answer="New York", samples=2, window=2)
    assert_equals_plain_hooks(trace, tiny.network(family))
    assert np.ptp(trace.grids["mlp"].probability) > 1e-3 * trace.p_clean  # or the comparison would show nothing


@every_family
@pytest.mark.parametrize("fused", [False, True])
def test_scores_equal_one_plain_pass_each(family, fused, monkeypatch):
    monkeypatch.setattr(forward, "MANY_KEYS", 0 if fused else 10**6)
    random = np.random.RandomState(0)
    stem = random.randint(520, size=70).tolist()
    requests = [
        Completion(stem[: random.randint(1, 70)], random.randint(520, size=random.randint(1, 40)).tolist())
        for _ in range(12)
    ]
    model, twin = tiny.inspector(family).model, tiny.network(family)
    for request, values in zip(requests, finish(packed_log_probabilities(model, requests)), strict=True):
        assert values == pytest.approx(oracles.log_probabilities(twin, request.context, request.continuation), abs=1e-4)


@pytest.mark.parametrize("family", [name for name in tiny.VARIANTS if name != "mixtral"])
@pytest.mark.parametrize("method", ["rome", "memit", "ft+l"])
def test_an_edit_is_what_plain_transformers_sees(family, method):
    lm = tiny.inspector(family)
    before = tiny.weights(lm.model)
    result = edit(lm, "golf", method=method, steps=4)
    twin = plain_twin(lm, family)
    prompt = lm.model.tokenizer.prompt(tiny.PROMPT)
    expected = math.exp(oracles.log_probabilities(twin, prompt.ids, lm.model.tokenizer.encode(" golf")).sum())
    assert result.p_target_before != result.p_target_after == pytest.approx(expected, rel=1e-3)
    # In these random models, MEMIT's penalty on the change outweighs all that four steps can gain.
    if not (method == "memit" and family in ("gemma", "opt post-norm", "olmo2")):
        assert result.optimisation.probabilities[-1] > result.optimisation.probabilities[0]
    assert result.after == greedy_text(lm, twin, prompt.ids)
    lm.undo()
    assert not tiny.changed(lm.model, before)


@every_family
def test_the_lens_ends_at_the_output_and_heads_look_as_transformers_says(family):
    lm, twin = tiny.inspector(family), tiny.network(family)
    twin.set_attn_implementation("eager")
    lens = lm.lens(trace := lm.trace(tiny.PROMPT, answer="golf", samples=2))
    output = twin(torch.tensor([lens.prompt.ids]), output_attentions=True)
    expected = output.logits[0].softmax(dim=1)
    np.testing.assert_allclose(lens.sayings["hidden"].answer[:, -1], expected[:, lens.answer.ids[0]], rtol=1e-3)
    np.testing.assert_allclose(lens.sayings["hidden"].probabilities[:, -1], expected.topk(5).values, rtol=1e-3)

    heads = lm.heads(trace, token=6, layer=1)
    np.testing.assert_allclose(heads.looks, output.attentions[1][0, :, 6], atol=1e-5)
    ids, span = heads.prompt.ids, heads.prompt.subject_span
    noise = oracles.noise_for(twin, span, 2, trace.noise)
    runs = [oracles.patched_run(twin, ids, ids, span, noise, [("attention", 1, 6, 6)], head=head) for head in range(4)]
    np.testing.assert_allclose(
        heads.effects.probability, np.exp(runs)[:, :, heads.answer.ids[0]].mean(axis=1), rtol=2e-4
    )


@every_family
def test_default_noise_follows_the_embeddings_as_the_model_scales_them(family):
    embedded = tiny.network(family).get_input_embeddings()(torch.arange(520))
    assert tiny.inspector(family).trace("So Rome is", samples=1).noise == pytest.approx(
        3 * float(embedded.std()), rel=1e-3
    )


def test_a_mixture_of_experts_says_why_it_is_not_edited():
    lm = tiny.inspector("mixtral")
    for attempt in lambda: edit(lm), lambda: edit(lm, method="ft"), lambda: lm.bench("edit-records"):
        with pytest.raises(InspectorError, match="mixture of experts"):
            attempt()
    assert lm.bench("edit-records", method="none", limit=2, generations=1).metrics["fluency"].value > 0


@pytest.mark.parametrize(("family", "changes"), [("bloom", {}), ("gpt_neo", {"attention_types": [[["local"], 4]]})])
def test_other_families_generate_and_score_but_are_not_traced(family, changes):
    lm = tiny.inspector(family, **changes)
    expected = greedy_text(lm, tiny.network(family, **changes), lm.model.tokenizer.encode("So Paris is"), 3)
    assert lm.generate("So Paris is", Decoding(3)) == expected
    assert lm.bench("choices", limit=2).metrics
    for job in lm.trace, lambda _: lm.trace_average():
        with pytest.raises(InspectorError, match=rf"“{family}”.*cannot be traced"):
            job(tiny.PROMPT)
