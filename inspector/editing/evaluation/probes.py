"""Probes for a fact that came without any: from the starter pack if it is there, and else made from the prompt."""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from inspector.editing.edited_model import EditedModel
from inspector.editing.methods.locate_edit.lookalikes import similar_tokens
from inspector.facts.fact import GENERATION, NEIGHBOUR, PARAPHRASE, Fact, Probe, TokenizedFact, stated
from inspector.facts.records import bundled
from inspector.jobs import Job, Steps
from inspector.models.decoding import Decoding
from inspector.models.generation import next_tokens
from inspector.models.model import LanguageModel
from inspector.models.prediction import likeliest_word
from inspector.storage.paths import resource
from inspector.text.prompts import MAX_ANSWER_TOKENS, MAX_PROMPT_TOKENS, Prompt
from inspector.text.subjects import guess_subject, occurrences
from inspector.text.tokenizer import BROKEN

PARAPHRASES, NEIGHBOURS = 3, 4
LIST_SAMPLES, LIST_TOKENS = 6, 7


@cache
def _wordings() -> Any:
    return json.loads(resource("probes.json").read_bytes())


def old_answer(model: LanguageModel, tokenized: TokenizedFact, edited_before: bool = False) -> str:
    """What the target has to beat: the true answer, or else the live weights' likeliest other word."""
    true, target = tokenized.fact.true.strip(), tokenized.target.text.strip()
    if true and true != target and not edited_before:
        return true
    return likeliest_word(model, tokenized.prompt, besides=tokenized.target).text.strip()


def _named(prompt: Prompt) -> tuple[str, str, str]:
    """The words before the subject, the subject, and the words after it. Its article counts among the first."""
    start, end = prompt.subject_chars or (0, 0)
    start += len(article[0]) if (article := re.match("(?i)the ", prompt.subject)) else 0
    return prompt.text[:start], prompt.text[start:end], prompt.text[end:]


def _filled(template: str, before: str, name: str) -> str:
    text = template.replace("{subject}", "the " * bool(re.search(r"(?i)\bthe $", before)) + name)
    return text[0].upper() + text[1:] if text.startswith("the ") else text


def _paraphrases(prompt: Prompt) -> list[str]:
    before, name, after = _named(prompt)
    relation = f"{before}_{after}".lower()
    fitting = (each["paraphrases"] for each in _wordings()["relations"] if re.search(each["cue"], relation))
    templates: list[str] = next(fitting, [])
    within = prompt.text[0].lower() + prompt.text[1:] if before.strip() else prompt.text
    framed = [frame.replace("{prompt}", within) for frame in _wordings()["frames"]]
    texts = [*(_filled(template, before, name) for template in templates), *framed]
    return [text for text in texts if text.lower() != prompt.text.lower()][:PARAPHRASES]


def _similar_subjects(model: LanguageModel, prompt: Prompt) -> Steps[list[str]]:
    """What the model lists beside the subject, and then the subject with another token at its end."""
    before, name, _ = _named(prompt)
    lists = [_filled(template, before, name) for template in _wordings()["lists"]]
    article = " the" * bool(re.search(r"(?i)\bthe $", before))
    rows = [model.tokenizer.free_prompt(text + article).ids for text in lists] * LIST_SAMPLES
    draws, columns = np.random.RandomState(0).rand(LIST_TOKENS, len(rows)), []
    steps = min(LIST_TOKENS, model.info.context - max(map(len, rows)))
    for column in next_tokens(model, rows, Decoding(sample=True, temperature=1, top_k=10), draws[: max(steps, 0)]):
        columns.append(column)
        yield len(columns) / LIST_TOKENS
    found = []
    for row in zip(*columns, strict=True):
        # A name counts only if something follows it, or it may have been cut short.
        if item := re.match(r" (.+?)(?:[,;:()\n]|(?<!\b\w)\.| (?:and|or|[a-z]+ [a-z]))", model.tokenizer.decode(row)):
            words = item[1].strip()
            found += [words] if guess_subject(words) == (0, len(words)) and name[0].isupper() else []
    ranked = sorted(dict.fromkeys(found), key=lambda each: -found.count(each))
    ids = model.tokenizer.encode(f" {name}")
    spaced = {
        token: model.tokenizer.continuation(ids, [token])[:1] == " " for token in similar_tokens(model, ids[-1], 16)
    }
    opens_word = len(ids) == 1 or model.tokenizer.continuation(ids[:-1], ids[-1:])[:1] == " "
    swapped = [model.tokenizer.decode([*ids[:-1], token]).strip() for token in spaced if spaced[token] == opens_word]
    # For one token, its nearest are surer to be of its kind than what the model lists.
    candidates = dict.fromkeys([*swapped, *ranked] if len(ids) == 1 else [*ranked, *swapped])
    return [each for each in candidates if each and BROKEN not in each and not _overlap(each, name)][:NEIGHBOURS]


def _overlap(one: str, other: str) -> bool:
    return bool(occurrences(one, other) or occurrences(other, one))


def _fitting(model: LanguageModel, texts: Iterable[str]) -> list[str]:
    """Those that leave room for an answer. A prompt near the limit may not."""
    limit = min(MAX_PROMPT_TOKENS, model.info.context - MAX_ANSWER_TOKENS - 1)
    return [text for text in texts if len(model.tokenizer.encode(text)) <= limit]


def probed(edited: EditedModel, fact: Fact) -> Job[Fact]:
    """The fact, with probes if it has none. They depend on neither its target nor any edit."""
    if fact.probes is not None:
        return fact
    model = edited.model
    original = edited.original
    prompt = original.tokenizer.prompt(fact.prompt, fact.subject_place)
    before, name, after = _named(prompt)
    for known in bundled().facts:
        if known.prompt == prompt.text and str(known.subject).endswith(name):
            return stated(prompt, fact.target, fact.true or known.true, known.probes)
    others = yield from original.run_steps(_similar_subjects(model, prompt), "Suggesting probes")
    with original.live():
        neighbours = [
            original.tokenizer.free_prompt(text) for text in _fitting(model, (before + each + after for each in others))
        ]
        answers = [likeliest_word(model, each).text.strip() for each in neighbours]
    probes = (
        *(Probe(PARAPHRASE, text) for text in _fitting(model, _paraphrases(prompt))),
        *(Probe(NEIGHBOUR, each.text, answer) for each, answer in zip(neighbours, answers, strict=True)),
        *(Probe(GENERATION, _filled(template, before, name)) for template in _wordings()["openings"]),
    )
    return stated(prompt, fact.target, fact.true, probes)
