"""Severed paths, swapped subjects, the logit lens, differences and averages."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from inspector import InspectorError, compare_traces
from inspector.tracing.results import KINDS
from inspector.tracing.summary import alignment, summarise
from tests import oracles, tiny
from tests.conftest import golden
from tests.support.passes import use_plain_passes

both_passes = pytest.mark.parametrize("plain", [False, True])


def model(family, plain):
    lm = tiny.inspector(family)
    if plain:
        use_plain_passes(lm.model)
    return lm


@both_passes
@pytest.mark.parametrize("family", [*tiny.FAMILIES, "opt", "gemma2"])
@pytest.mark.parametrize("token", [None, 0, -1])
def test_severed_paths_equal_plain_hooks(family, plain, token):
    lm, twin = model(family, plain), tiny.network(family)
    prompt = lm.model.tokenizer.prompt(tiny.PROMPT)
    result = lm.severed(lm.trace(tiny.PROMPT, answer="golf", samples=3, noise=0.5), token=token)
    ids, span, at = prompt.ids, prompt.subject_span, result.token
    noise, second = oracles.noise_for(twin, span, 6, 0.5).chunk(2)
    for path, grid in result.paths.items():
        frozen = [(path, layer, at) for layer in range(4)] * (path != "intact")
        runs = [
            oracles.patched_run(
                twin, ids, ids, span, noise, [("hidden", restored, at, at)], frozen, then=second if frozen else None
            )
            for restored in range(4)
        ]
        np.testing.assert_allclose(grid.probability, np.exp(runs)[:, :, result.answer.ids[0]].mean(axis=1), rtol=2e-4)
        if token is None:  # nothing reads the subject after the last layer
            assert grid.effect[-1] == pytest.approx(0, abs=1e-4 * result.p_corrupted)


@both_passes
@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize(
    ("prompt", "subject", "other"),
    [
        ("So Michael Jordan played in", "Michael Jordan", "New York"),
        ("So Michael Jordan played in", "Michael Jordan", "Rome"),
        ("So Rome played in", "Rome", "New York Paris"),
        ("Michael Jordan is", "Michael Jordan", "France"),  # only the swapped prompt needs the start token
        ("They say New York", "New York", "Asia"),
    ],
)
def test_a_swapped_subject_equals_plain_hooks(family, plain, prompt, subject, other):
    trace = model(family, plain).trace(prompt, subject, "golf", swap=other, foil="baseball", window=2)
    twin, clean, swapped = tiny.network(family), trace.prompt, trace.swap.prompt
    assert (swapped.text, trace.samples) == (prompt.replace(subject, other), 1)
    shift, start = len(swapped.ids) - len(clean.ids), clean.subject_span[0]
    assert bool(alignment(trace)) == bool(shift)

    def read(ids, restored=()):
        log_p = oracles.patched_run(twin, clean.ids, ids, (0, 0), torch.zeros(1, 0, 48), restored)[0]
        return np.exp(log_p[trace.answer.ids[0]]), log_p[trace.answer.ids[0]] - log_p[trace.swap.foil.ids[0]]

    np.testing.assert_allclose((trace.p_clean, trace.logits.clean), read(clean.ids), rtol=1e-3)
    np.testing.assert_allclose((trace.p_corrupted, trace.logits.corrupted), read(swapped.ids), rtol=1e-3)
    for kind in KINDS:
        expected = np.full((len(clean.ids), 4, 2), np.nan)
        expected[:start] = read(swapped.ids)
        for token in range(start + max(-shift, 0), len(clean.ids)):
            for layer in range(4):
                layers = oracles.restored_layers(kind, layer, 2, 4)
                expected[token, layer] = read(
                    swapped.ids, [(kind, restored, token, token + shift) for restored in layers]
                )
        np.testing.assert_allclose(trace.grids[kind].probability, expected[..., 0], rtol=5e-4)
        np.testing.assert_allclose(trace.logits.effects[kind] + trace.logits.corrupted, expected[..., 1], atol=2e-4)


def test_severing_and_heads_follow_a_swapped_subject(lm):
    trace, twin = lm.trace("So Rome played in", "Rome", "golf", swap="New York Paris"), tiny.network()
    token, shift = trace.prompt.subject_span[1] - 1, len(trace.swap.prompt.ids) - len(trace.prompt.ids)

    def read(restored, **more):
        runs = trace.prompt.ids, trace.swap.prompt.ids, (0, 0), torch.zeros(1, 0, 48)
        return np.exp(
            oracles.patched_run(twin, *runs, [(*restored, token, token + shift)], **more)[0, trace.answer.ids[0]]
        )

    frozen = [("mlp", layer, token + shift) for layer in range(4)]
    expected = [read(("hidden", layer), frozen=frozen) for layer in range(4)]
    np.testing.assert_allclose(lm.severed(trace).paths["mlp"].probability, expected, rtol=5e-4)
    expected = [read(("attention", 1), head=head) for head in range(4)]
    for opened in lm, model("gpt2", plain=True):
        np.testing.assert_allclose(opened.heads(trace, token=token, layer=1).effects.probability, expected, rtol=5e-4)
    with pytest.raises(InspectorError, match="trace of this model"):
        tiny.inspector(seed=1).severed(trace)


def test_a_swap_with_an_answer_of_several_tokens_reads_them_all(lm):
    fast, plain = (opened.trace(tiny.PROMPT, answer="New York", swap="Rome") for opened in (lm, model("gpt2", True)))
    for kind in KINDS:
        np.testing.assert_allclose(fast.grids[kind].probability, plain.grids[kind].probability, rtol=5e-4)
    expected = oracles.log_probabilities(tiny.network(), fast.swap.prompt.ids, fast.answer.ids)
    assert fast.p_corrupted == pytest.approx(np.exp(expected.sum()), rel=1e-3)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"swap": " "}, "empty"),
        ({"swap": "Michael Jordan"}, "own"),
        ({"foil": "golf"}, "swapped subject"),
        ({"swap": "Rome", "answer": "New York", "foil": "New Rome"}, "same one"),
    ],
)
def test_bad_swaps_are_refused(lm, bad, message):
    with pytest.raises(InspectorError, match=message):
        lm.trace(tiny.PROMPT, **bad)


@pytest.mark.parametrize("family", ["gpt2", "olmo2"])
def test_the_lens_reads_what_each_sublayer_adds(family):
    lm, twin, seen = tiny.inspector(family), tiny.network(family), {}
    lens = lm.lens(lm.trace(tiny.PROMPT, answer="golf", samples=1))
    block = oracles.site(twin, "hidden", 2)
    block.register_forward_hook(lambda _, inputs, output: seen.update(before=inputs[0], hidden=output))
    middle = block.ln_2 if family == "gpt2" else block.mlp
    middle.register_forward_pre_hook(lambda _, inputs: seen.update(middle=inputs[0]))
    twin(torch.tensor([lens.prompt.ids]))
    norm = twin.transformer.ln_f if family == "gpt2" else twin.model.norm
    added = {
        "hidden": seen["hidden"],
        "attention": seen["middle"] - seen["before"],
        "mlp": seen["hidden"] - seen["middle"],
    }
    for kind, states in added.items():
        top = twin.lm_head(norm(states))[0].softmax(dim=1).topk(5)
        np.testing.assert_allclose(lens.sayings[kind].probabilities[:, 2], top.values, rtol=1e-3)
        words = [lm.model.tokenizer.decode([word]).replace("\ufffd", "…") for word in top.indices[:, 0].tolist()]
        assert lens.sayings[kind].words[:, 2, 0].tolist() == words


def test_a_swap_towards_the_answer_is_a_finding(lm):
    trace = replace(lm.trace(tiny.PROMPT, swap="Rome"), p_clean=0.01, p_corrupted=0.6)
    assert "is likelier with “Rome”" in summarise(trace).sentence
    assert "corrupted differently" in compare_traces(trace, lm.trace(tiny.PROMPT, swap="Asia")).note


@pytest.mark.parametrize(
    ("prompt", "subject"),
    [
        ("東京タワーは日本の", "東京タワー"),
        ("1958年、東京タワーが建てられた都市は", "東京タワー"),
        ("日本の首都は", "日本"),
        ("中国的首都是", "中国"),
        ("Seit 1889 steht der Eiffelturm in", "Eiffelturm"),
        ("Im Jahr 1749 wurde Johann Wolfgang von Goethe geboren in", "Johann Wolfgang von Goethe"),
    ],
)
def test_other_languages_trace_with_readable_labels(lm, prompt, subject):
    trace = lm.trace(prompt, samples=2, window=2)
    assert trace.prompt.subject == subject
    assert "\ufffd" not in "".join([*trace.prompt.tokens, *lm.lens(trace).sayings["mlp"].words.ravel()])
    np.testing.assert_allclose(
        trace.p_clean, np.exp(oracles.log_probabilities(tiny.network(), trace.prompt.ids, trace.answer.ids).sum()), 1e-3
    )


@pytest.mark.real
def test_severed_paths_equal_the_authors_code(real):
    case = golden("traces")["cases"][0]
    lm = real()
    result = lm.severed(
        lm.trace(case["prompt"], case["subject"], **{name: case[name] for name in ("samples", "noise", "seed")})
    )
    for path, expected in case["severed_at_last_subject_token"].items():
        np.testing.assert_allclose(result.paths[path].probability, expected, rtol=0, atol=1e-5)


@pytest.mark.real
def test_a_swap_moves_gpt2_from_one_sport_to_the_other(real):
    trace = real().trace("In 1990, Michael Jordan played the sport of", swap="Tiger Woods")
    assert (trace.answer.text, trace.swap.foil.text) == (" basketball", " golf")
    assert trace.logits.corrupted < 0 < trace.logits.clean
    assert trace.logits.effects["hidden"][-1, -1] == pytest.approx(
        trace.logits.clean - trace.logits.corrupted, abs=1e-3
    )
