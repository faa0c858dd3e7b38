import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from inspector import Fact, InspectorError, Probe
from inspector.editing.edit import Edit
from inspector.editing.evaluation.fluency import entropy
from inspector.editing.evaluation.probes import probed
from inspector.editing.evaluation.report_card_results import Card, Probed
from inspector.facts.ask import ask, question
from inspector.facts.records import bundled
from inspector.jobs import finish
from inspector.text.prompts import Answer
from tests import oracles, tiny
from tests.support.editing import FACT, PROBES, edit, plain, plain_twin
from tests.support.passes import use_plain_passes


def plain_sample(network, ids, draws):
    """Top-5 sampling by whole passes, where each token is the one on which its uniform draw falls."""
    ids = list(ids)
    for draw in draws:
        logits = network(torch.tensor([ids])).logits[0, -1]
        tokens = logits.topk(5).indices.sort().values
        ids.append(int(tokens[(logits[tokens].softmax(dim=0).cumsum(dim=0) < draw).sum()]))
    return ids


def papers_fluency(text):
    words = re.findall(r"\w+(?:[-.,]\w+)*|['’]\w+|[^\w\s]", text)
    bigrams, trigrams = (
        stats.entropy(list(Counter(tuple(words[at : at + n]) for at in range(len(words) - n + 1)).values()), base=2)
        for n in (2, 3)
    )
    return np.mean([2 / 3 * bigrams, 4 / 3 * trigrams])


def test_the_card_equals_plain_passes_with_and_without_its_edit(lm):
    result = lm.edit(FACT, layer=1, keep_harmful=True)
    card = lm.card()
    before = tiny.network()
    after = plain_twin(lm)
    assert card.held == (result.took,)
    assert card.perplexity_change == pytest.approx(result.perplexity_change)
    assert [checked.probe for checked in card.probes] == list(PROBES[:4])
    for checked in card.probes:
        old, new = (plain(lm, network, checked.probe.prompt, "golf") for network in (before, after))
        assert (checked.before, checked.after) == pytest.approx((math.exp(old.sum()), math.exp(new.sum())), rel=1e-3)
        if checked.probe.kind == "paraphrase":
            assert checked.passed == (new.mean() > plain(lm, after, checked.probe.prompt, "baseball").mean())

    tokenizer = lm.model.tokenizer
    opening = tokenizer.encode("Michael Jordan is")
    draws = np.random.RandomState(1).rand(60, 3)[: 60 - len(opening)].T  # [text, step]
    for network, texts, fluency in zip((before, after), zip(*card.texts, strict=True), card.fluency, strict=True):
        expected = [tokenizer.decode(plain_sample(network, opening, row)).replace(tiny.END, "\n") for row in draws]
        assert list(texts) == expected
        assert fluency == pytest.approx(np.mean(list(map(papers_fluency, expected))))
    assert all(old != new for old, new in card.texts)

    lm.switch(result.edit, False)
    assert lm.card().probes == card.probes
    assert lm.recheck() == ()


@pytest.mark.parametrize("partial_pass", [True, False])
def test_saying_an_answer_is_greedy_generation(lm, partial_pass, monkeypatch):
    monkeypatch.setattr("inspector.models.unembedding._CPU_LOGITS", 1)  # so that the vocabulary comes in two parts
    if not partial_pass:
        use_plain_passes(lm.model)
    asked = question(lm.model.tokenizer, tiny.PROMPT, "golf")
    ids = tuple(oracles.greedy(tiny.network(), asked.prompt.ids, 4))
    answers = Answer("", ids), Answer("", (*ids[:3], ids[3] ^ 1))
    right, wrong = finish(ask(lm.model, [asked._replace(answer=answer) for answer in answers]))
    assert (right.said, right.likeliest, wrong.said, wrong.likeliest) == (True, 1, False, 0.75)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b c d e", (2 / 3 * math.log2(4) + 4 / 3 * math.log2(3)) / 2),
        ("a b, a b,", (2 / 3 * (2 * 0.4 * math.log2(2.5) + 0.2 * math.log2(5)) + 4 / 3 * 1.5) / 2),
        ("no no no no", 0),
        ("", 0),
    ],
)
def test_entropy_by_hand(text, expected):
    assert entropy(text) == pytest.approx(expected)


def test_grades_say_what_failed():
    probes = tuple(Probed(FACT, probe, 0, 1, passed) for probe, passed in zip(PROBES, (1, 1, 1, 0), strict=False))
    card = Card(Edit((FACT,), "rome", ()), (True,), probes, 0.031, (6.0, 3.0))
    assert list(map(str, card.grades)) == ["✓ Yes", "✓ 2 of 2 hold", "✗ 1 of 2 stay", "✗ 50%", "✗ +3.1%"]
    assert card.failures == "Moved too: “In 1990, Paris played the sport of”."
    assert [grade.good for grade in replace(card, probes=(), fluency=None).grades][1:4] == [None] * 3


def test_paraphrases_that_only_repeat_the_prompt_earn_no_tick():
    repeated = Probed(FACT, Probe("paraphrase", f"They say that {tiny.PROMPT}"), 0, 1, True)
    card = Card(Edit((FACT,), "rome", ()), (True,), (repeated,))
    assert (card.grades[1].good, "only repeat" in card.failures) == (None, True)


def test_probes_come_from_the_starter_pack_or_the_prompt(lm):
    known = finish(probed(lm.stack.edited, Fact(tiny.PROMPT, "golf")))
    assert (known.true, known.probes) == ("basketball", bundled().facts[0].probes)
    typed = finish(probed(lm.stack.edited, Fact("The Eiffel Tower is located in", "Rome")))
    assert typed.of_kind("paraphrase")[0].prompt == "To see the Eiffel Tower, you have to travel to"
    assert len(typed.of_kind("neighbour")) == 4
    assert all(probe.prompt.endswith(" is located in") for probe in typed.of_kind("neighbour"))
    assert finish(probed(lm.stack.edited, replace(typed, probes=()))).probes == ()


@given(st.text(min_size=1, max_size=12).filter(str.split), st.sampled_from(["", "So ", "{subject} {0} "]))
def test_any_subject_gets_probes_that_can_be_asked(subject, before):
    lm = tiny.inspector(num_hidden_layers=1, max_position_embeddings=256)
    fact = finish(probed(lm.stack.edited, Fact(f"{before}{subject} is in", "Rome", subject)))
    assert len(fact.of_kind("paraphrase")) == 3
    tokenizer = lm.model.tokenizer
    for probe in fact.probes:
        asked = question(tokenizer, probe.prompt, "Rome")
        assert (
            tokenizer.decode(asked.prompt.ids + asked.answer.ids).removesuffix("Rome").rstrip() == probe.prompt.rstrip()
        )
        # A neighbour is the same sentence about another subject. All others name this one.
        if probe.kind == "neighbour":
            assert probe.prompt.endswith(" is in")
            assert probe.prompt != fact.prompt
        else:
            assert fact.subject.casefold() in probe.prompt.casefold()


def test_a_bad_probe_is_named_before_any_work(lm):
    with pytest.raises(InspectorError, match="The probe “word word"):
        lm.fact(tiny.PROMPT, "golf", paraphrases=["word " * 300])


def test_editors_side_by_side_equal_their_own_edits_and_keep_nothing(lm):
    edit(lm, "Rome", steps=1)
    before = tiny.weights(lm.model)
    comparison = lm.compare_editors(FACT, ["ft+l", "rome"])
    assert not tiny.changed(lm.model, before)
    assert comparison.prompts == (tiny.PROMPT, "Michael Jordan is")
    for attempt in comparison.attempts:
        alone = tiny.inspector()
        assert comparison.unedited == tuple(alone.generate(prompt, 25) for prompt in comparison.prompts)
        alone.edit(FACT, method=attempt.method, keep_harmful=True)
        assert attempt.texts == tuple(alone.generate(prompt, 25) for prompt in comparison.prompts)
        assert attempt.card.grades == alone.card().grades


@pytest.mark.slow
@pytest.mark.real
def test_earlier_edits_are_rechecked_on_gpt2(real):
    lm = real()
    for prompt, target in ("Tiger Woods plays the sport of", "tennis"), ("The Louvre is in", "Rome"):
        lm.edit(prompt, target)
    assert list(map(str, lm.recheck())) == ["holds", "holds"]
    lm.edit("The Louvre is in", "Tokyo")
    lm.edit("Tiger Woods is a player of the sport of", "chess")
    assert list(map(str, lm.recheck())) == ["does not hold", "replaced", "holds", "holds"]
    lm.remove(lm.edits[-1])
    assert str(lm.recheck()[0]) == "holds"


@pytest.mark.slow
@pytest.mark.real
def test_the_card_tells_a_careful_edit_from_a_careless_one_on_gpt2(real):
    lm, prompt = real(), "The Eiffel Tower is located in"
    lm.edit(prompt, "Rome")
    assert all(grade.good for grade in lm.card().grades)
    lm.undo()
    lm.edit(prompt, "Rome", layer=11, method="ft", keep_harmful=True)
    took, _, neighbours, *_ = lm.card().grades
    assert (took.good, neighbours.good) == (True, False)
