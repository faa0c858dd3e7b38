from dataclasses import replace

import numpy as np
import pytest
import torch

from inspector import InspectorError, summarise
from inspector.facts.examples import opening_example
from inspector.models.packed import forward
from inspector.models.runtime import hardware
from inspector.text.prompts import Answer
from inspector.tracing.patching import accumulate
from inspector.tracing.results import KINDS
from tests import tiny
from tests.conftest import golden
from tests.support.tracing import assert_equals_plain_hooks


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize(
    ("prompt", "subject", "answer", "window"),
    [
        (tiny.PROMPT, tiny.SUBJECT, None, 3),
        ("Michael Jordan played", "Michael Jordan", "New York", 10),
        ("France is in", "France", "Asia", 1),
        ("They say Paris", "Paris", "is", 2),
    ],
)
def test_grids_equal_plain_hooks(family, prompt, subject, answer, window):
    trace = tiny.inspector(family).trace(prompt, subject, answer, samples=3, window=window, seed=7)
    assert_equals_plain_hooks(trace, tiny.network(family))


@pytest.mark.parametrize("budget", [1, 40, 200])
def test_the_chunk_size_changes_nothing(lm, budget, monkeypatch):
    shrinking = hardware.shrinking
    monkeypatch.setattr(hardware, "shrinking", lambda work, size, device, smallest=1: shrinking(work, budget, device))
    assert_equals_plain_hooks(lm.trace(tiny.PROMPT, samples=4, window=2), tiny.network())


def test_the_plain_pass_takes_over_where_the_partial_one_fails(lm, monkeypatch):
    monkeypatch.setattr(forward.PackedPass, "block", None)
    assert_equals_plain_hooks(lm.trace(tiny.PROMPT, answer="New York", samples=2, window=3), tiny.network())


def test_running_out_of_memory_shrinks_the_work(lm, monkeypatch):
    planned_pass, calls = accumulate.planned_pass, []

    def cramped(model, fact, plans, noise):
        plans = list(plans)
        calls.append(len(plans[0].read))
        if len(calls) > 1 and len(noise) * calls[-1] > 20:
            raise torch.OutOfMemoryError
        return planned_pass(model, fact, plans, noise)

    monkeypatch.setattr(accumulate, "planned_pass", cramped)
    assert_equals_plain_hooks(lm.trace(tiny.PROMPT, samples=3), tiny.network())
    assert calls[-1] <= 20 < calls[0]


def test_running_out_of_memory_for_good_says_what_would_fit(lm, monkeypatch):
    monkeypatch.setattr(accumulate, "planned_pass", lambda *_: torch.empty(1 << 50))
    monkeypatch.setattr(hardware, "free_bytes", lambda device: 2.05e9)
    with pytest.raises(InspectorError, match=r"Memory ran out.*gpt2 would fit"):
        lm.trace(tiny.PROMPT)


def test_a_whole_picture_comes_first_and_sharpens(lm):
    partials = []
    lm.on_progress = lambda progress: progress.partial and partials.append(progress.partial)
    final = lm.trace(tiny.PROMPT)
    first, alone = partials[0], lm.trace(tiny.PROMPT, samples=1)
    assert (first.samples_done, final.samples_done) == (1, 10)
    for kind in KINDS:
        np.testing.assert_allclose(first.grids[kind].probability, alone.grids[kind].probability, rtol=1e-5)


def test_default_noise_is_three_deviations(lm):
    assert lm.trace(tiny.PROMPT, samples=1).noise == pytest.approx(3 * tiny.network().transformer.wte.weight.std())


@pytest.mark.parametrize(
    "bad", [{"samples": 0}, {"window": 0}, {"noise": -1}, {"noise": float("nan")}, {"seed": -1}, {"answer": " "}]
)
def test_bad_settings_are_refused(lm, bad):
    with pytest.raises(InspectorError):
        lm.trace(tiny.PROMPT, **bad)


def test_the_sentence_says_when_there_is_little_to_trace(lm):
    trace = replace(lm.trace(tiny.PROMPT, samples=1), answer=Answer(" golf", (1,)), p_clean=0.4, p_corrupted=0.1)
    assert summarise(trace).traceable
    for change, reason in [
        ({"answer": Answer(" the", (2,))}, "grammar"),
        ({"p_corrupted": 0.39}, "does little"),
        ({"p_clean": 1e-4}, "not seem to know"),
    ]:
        summary = summarise(replace(trace, **change))
        assert not summary.traceable
        assert reason in summary.sentence


@pytest.mark.real
@pytest.mark.parametrize("index", range(3))
def test_grids_equal_the_authors_code(real, index):
    case = golden("traces")["cases"][index]
    settings = {name: case[name] for name in ("samples", "window", "noise", "seed")}
    trace = real(case["model"]).trace(case["prompt"], case["subject"], **settings)
    assert [list(trace.prompt.tokens), list(trace.prompt.subject_span)] == [case["tokens"], case["subject_span"]]
    assert trace.answer.text == case["answer"]
    # Pythia's logits are near 800, so its fp32 reference is itself 9e-6 from the fp64 value, and kernels round apart.
    tolerance = 3e-5 if "pythia" in case["model"] else 1e-5
    assert [trace.p_clean, trace.p_corrupted] == pytest.approx([case["p_clean"], case["p_corrupted"]], abs=tolerance)
    for kind in KINDS:
        np.testing.assert_allclose(trace.grids[kind].probability, case["grids"][kind], rtol=0, atol=tolerance)


@pytest.mark.real
def test_gpt2_opens_on_a_picture_with_both_sites(real):
    lm = real()
    example = opening_example(lm.info)
    sentence = summarise(lm.trace(example.prompt, example.subject, samples=3)).sentence
    assert all(words in sentence for words in ("“basketball”", "“Jordan”", "through MLPs", "through attention"))


@pytest.mark.real
def test_a_top_prediction_of_the_offers_other_answers(real):
    trace = real().trace("Paris is located in", samples=1)
    assert trace.answer.text == " the"
    assert "little to trace" in summarise(trace).sentence
    assert "Try another answer, such as “" in summarise(trace).sentence


@pytest.mark.real
def test_predictions_are_whole_characters(real):
    assert all("\ufffd" not in prediction.answer.text for prediction in real().predict("中国的首都是北"))
