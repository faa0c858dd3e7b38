"""A prefix and a suffix of several tokens, against plain transformers on the same tokens."""

import math
from dataclasses import replace

import numpy as np
import pytest

from inspector import Decoding, Fact, InspectorError, TraceSettings, editor, requests
from inspector.text.prompt_format import PLAIN, PromptFormat
from tests import oracles, tiny
from tests.support.editing import FACT, greedy_text, plain_twin
from tests.support.passes import use_plain_passes
from tests.support.tracing import assert_equals_plain_hooks

CHAT = PromptFormat(prefix=f"hello{tiny.END}User:\n", suffix=f"{tiny.END}Reply:")
ABOUT = {"prompt": tiny.PROMPT, "subject": tiny.SUBJECT, "format": CHAT}


def encoded(*texts):
    tokenizer = tiny.tokenizer()
    return tuple(token for text in texts for token in tokenizer.encode(text))


def in_chat(text):
    return encoded(CHAT.prefix, text, CHAT.suffix)


def probability(network, context, answer):
    return math.exp(oracles.log_probabilities(network, context, encoded(answer)).sum())


def edit_in_chat(lm, method="rome"):
    settings = {} if method == "kn" else {"layer": 1, "steps": 6}
    return lm.run(requests.EditRequest(fact=FACT, editor=editor(method, **settings), format=CHAT, keep_harmful=True))


def test_the_text_stands_between_the_prefix_and_the_suffix(lm):
    prompt = lm.model.tokenizer.using(CHAT).prompt(tiny.PROMPT, tiny.SUBJECT)
    assert min(len(encoded(CHAT.prefix)), len(encoded(CHAT.suffix))) > 2
    assert prompt.ids == in_chat(tiny.PROMPT)
    assert "".join(prompt.tokens) == CHAT.prefix + tiny.PROMPT + CHAT.suffix
    assert "".join(prompt.tokens[slice(*prompt.subject_span)]) == f" {tiny.SUBJECT}"
    assert (prompt.text, prompt.format) == (tiny.PROMPT, CHAT)


def test_a_special_token_counts_in_the_format_but_not_in_the_users_text(lm):
    prompt = lm.model.tokenizer.using(CHAT).free_prompt(f"So {tiny.END} is")
    assert prompt.ids.count(0) == in_chat("So").count(0) == 2


@pytest.mark.parametrize("adds_start", [False, True])
@pytest.mark.parametrize("prefix", ["User:\n", f"{tiny.END}User:\n"])
def test_a_start_token_never_comes_twice_nor_for_a_subject_behind_a_prefix(adds_start, prefix):
    tokenizer = tiny.inspector(adds_start=adds_start).model.tokenizer.using(PromptFormat(prefix=prefix), ["France"])
    opening = encoded(tiny.END, "User:\n") if adds_start else encoded(prefix)
    assert tuple(tokenizer.opening_ids) == opening
    for prompt in tokenizer.prompt("France is in", "France"), tokenizer.free_prompt("France is in"):
        assert prompt.ids == opening + encoded("France is in")
        assert tokenizer.using(prompt.format).free_prompt(prompt.text).ids == prompt.ids


@pytest.mark.parametrize("prompt_format", [PLAIN, CHAT])
def test_a_subject_may_end_in_a_dropped_space_but_not_lie_outside_the_text(lm, prompt_format):
    tokenizer = lm.model.tokenizer.using(prompt_format)
    assert tokenizer.prompt("So Rome ", (3, 8)) == tokenizer.prompt("So Rome", (3, 7))
    for outside in (3, 9), (7, 8), (-1, 2), (3, 3):
        with pytest.raises(InspectorError, match="has no characters"):
            tokenizer.prompt("So Rome ", outside)


def test_the_format_takes_room_from_the_prompt(lm):
    text = "Paris" + " Paris" * 150
    assert len(lm.model.tokenizer.free_prompt(text).ids) == 151
    with pytest.raises(InspectorError, match=f"the limit is {158 - len(in_chat(''))}"):
        lm.model.tokenizer.using(CHAT).free_prompt(text)


@pytest.mark.parametrize(("family", "plain"), [("gpt2", False), ("llama", False), ("llama", True)])
def test_a_trace_equals_plain_hooks(family, plain):
    lm = tiny.inspector(family)
    if plain:
        use_plain_passes(lm.model)
    settings = TraceSettings(samples=2, window=2)
    trace = lm.run(requests.TraceRequest(prompt="So Rome is", answer="New York", format=CHAT, settings=settings))
    assert trace.prompt.ids == in_chat("So Rome is")
    assert trace.answer.ids == encoded(" New York")
    assert_equals_plain_hooks(trace, tiny.network(family))
    assert np.ptp(trace.grids["mlp"].probability[-len(encoded(CHAT.suffix)) :]) > 1e-3 * trace.p_clean
    assert lm.lens(trace).prompt.ids == trace.prompt.ids


def test_a_swapped_subject_gets_the_same_format(lm):
    trace = lm.run(requests.TraceRequest(**ABOUT, answer="golf", settings=TraceSettings(swap="Rome")))
    swapped = in_chat(tiny.PROMPT.replace(tiny.SUBJECT, "Rome"))
    assert trace.swap.prompt.ids == swapped
    assert trace.p_corrupted == pytest.approx(probability(tiny.network(), swapped, " golf"), rel=1e-3)


def test_generation_goes_on_from_the_suffix(lm):
    text = lm.run(requests.GenerateRequest(**ABOUT, decoding=Decoding(20)))
    assert text == greedy_text(lm, tiny.network(), in_chat(tiny.PROMPT)) != lm.generate(tiny.PROMPT, 20)


@pytest.mark.parametrize("method", ["rome", "memit", "ft+l", "kn"])
def test_an_edit_is_learnt_and_checked_in_its_format(lm, method):
    result = edit_in_chat(lm, method)
    context = in_chat(tiny.PROMPT)
    for network, p, text in (
        (tiny.network(), result.p_target_before, result.before),
        (plain_twin(lm), result.p_target_after, result.after),
    ):
        assert p == pytest.approx(probability(network, context, " golf"), rel=1e-3)
        assert text == greedy_text(lm, network, context)
    assert result.p_target_after > result.p_target_before
    if method == "ft+l":  # it has no other contexts, so its curve is that of the prompt
        curve = result.optimisation.probabilities
        assert (curve[0], curve[-1]) == pytest.approx((result.p_target_before, result.p_target_after), rel=1e-3)


def test_an_edit_keeps_its_format_in_its_file_and_is_graded_in_it(lm, tmp_path):
    assert edit_in_chat(lm).edit.format == CHAT
    lm.save_edits(tmp_path / "edits")
    fresh = tiny.inspector()
    fresh.load_edits(tmp_path / "edits")
    assert (fresh.edits[0].format, fresh.edits[0].digest) == (CHAT, lm.edits[0].digest)
    twin = plain_twin(lm)
    probes = fresh.card().probes
    expected = [probability(twin, in_chat(probed.probe.prompt), " golf") for probed in probes]
    assert len(probes) == 4
    assert [probed.after for probed in probes] == pytest.approx(expected, rel=1e-3)


def test_the_same_prompt_in_two_formats_is_rechecked_in_each(lm):
    fine_tuning = editor("ft", layer=2, learning_rate=0.01)
    for prompt_format, target in (CHAT, " golf"), (PLAIN, " Rome"):
        request = requests.EditRequest(fact=Fact(tiny.PROMPT, target), editor=fine_tuning, keep_harmful=True)
        assert lm.run(replace(request, format=prompt_format)).took
        assert lm.recheck()[-1].held == 1
    holds_in_chat = greedy_text(lm, plain_twin(lm), in_chat(tiny.PROMPT)).startswith(" golf")
    assert [(status.held, status.checked) for status in lm.recheck()] == [(holds_in_chat, 1), (1, 1)]
