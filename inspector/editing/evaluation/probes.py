"""Probes for a fact that came without any: from the starter pack if it is there, and else made from the prompt."""

import json
import re
from collections import Counter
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
from inspector.text.tokenizer import BROKEN, Tokenizer

PARAPHRASES = 3
NEIGHBOURS = 4
SIMILAR_TOKENS = 16  # that are tried in place of the subject's last
# The model goes on with lists that begin with the subject.
LIST_SAMPLES = 6
LIST_TOKENS = 7
LIST_DECODING = Decoding(sample=True, temperature=1, top_k=10)
# A name counts only if something follows it, or it may have been cut short.
_LIST_ITEM = re.compile(r" (.+?)(?:[,;:()\n]|(?<!\b\w)\.| (?:and|or|[a-z]+ [a-z]))")


@cache
def _wordings() -> Any:
    return json.loads(resource("probes.json").read_bytes())


def old_answer(model: LanguageModel, tokenized: TokenizedFact, edited_before: bool = False) -> str:
    """What the target has to beat: the true answer, or else the live weights' likeliest other word."""
    true = tokenized.fact.true.strip()
    if true and true != tokenized.target.text.strip() and not edited_before:
        return true
    return likeliest_word(model, tokenized.prompt, besides=tokenized.target).text.strip()


def _named(prompt: Prompt) -> tuple[str, str, str]:
    """The words before the subject, the subject, and the words after it. Its article counts among the first."""
    start, end = prompt.subject_chars or (0, 0)
    if article := re.match("(?i)the ", prompt.subject):
        start += len(article[0])
    return prompt.text[:start], prompt.text[start:end], prompt.text[end:]


def _ends_with_article(before: str) -> bool:
    return re.search(r"(?i)\bthe $", before) is not None


def _filled(template: str, before: str, name: str) -> str:
    text = template.replace("{subject}", f"the {name}" if _ends_with_article(before) else name)
    return text[0].upper() + text[1:] if text.startswith("the ") else text


def _paraphrases(prompt: Prompt) -> list[str]:
    before, name, after = _named(prompt)
    relation = f"{before}_{after}".lower()
    fitting = (known["paraphrases"] for known in _wordings()["relations"] if re.search(known["cue"], relation))
    templates: list[str] = next(fitting, [])
    within = prompt.text[0].lower() + prompt.text[1:] if before.strip() else prompt.text
    framed = [frame.replace("{prompt}", within) for frame in _wordings()["frames"]]
    texts = [*(_filled(template, before, name) for template in templates), *framed]
    return [text for text in texts if text.lower() != prompt.text.lower()][:PARAPHRASES]


def _listed_beside(model: LanguageModel, before: str, name: str) -> Steps[list[str]]:
    """The names that the model lists beside this one, the most frequent first."""
    article = " the" if _ends_with_article(before) else ""
    lists = [_filled(template, before, name) + article for template in _wordings()["lists"]]
    rows = [model.tokenizer.free_prompt(text).ids for text in lists] * LIST_SAMPLES
    room = max(model.info.context - max(map(len, rows)), 0)
    draws = np.random.RandomState(0).rand(LIST_TOKENS, len(rows))[:room]  # [step, row]
    columns = []
    for column in next_tokens(model, rows, LIST_DECODING, draws):
        columns.append(column)
        yield len(columns) / LIST_TOKENS
    found = Counter[str]()
    for row in zip(*columns, strict=True):
        if item := _LIST_ITEM.match(model.tokenizer.decode(row)):
            words = item[1].strip()
            is_a_name = guess_subject(words) == (0, len(words))
            if is_a_name and name[0].isupper():
                found[words] += 1
    return [words for words, _ in found.most_common()]


def _with_another_last_token(model: LanguageModel, ids: list[int]) -> list[str]:
    """Names whose last token is like this one's, and opens a word only if that does."""
    tokenizer = model.tokenizer

    def opens_word(context: list[int], token: int) -> bool:
        return not context or tokenizer.continuation(context, [token]).startswith(" ")

    *first, last = ids
    wanted = opens_word(first, last)
    similar = [token for token in similar_tokens(model, last, SIMILAR_TOKENS) if opens_word(ids, token) == wanted]
    return [tokenizer.decode([*first, token]).strip() for token in similar]


def _similar_subjects(model: LanguageModel, prompt: Prompt) -> Steps[list[str]]:
    before, name, _ = _named(prompt)
    ids = model.tokenizer.encode(f" {name}")
    listed = yield from _listed_beside(model, before, name)
    swapped = _with_another_last_token(model, ids)
    # For one token, its nearest are surer to be of its kind than what the model lists.
    candidates = dict.fromkeys([*swapped, *listed] if len(ids) == 1 else [*listed, *swapped])
    return [other for other in candidates if other and BROKEN not in other and not _overlap(other, name)][:NEIGHBOURS]


def _overlap(one: str, other: str) -> bool:
    return bool(occurrences(one, other) or occurrences(other, one))


def _fitting(tokenizer: Tokenizer, texts: Iterable[str]) -> list[str]:
    """Those that leave room for an answer. A prompt near the limit may not."""
    limit = min(MAX_PROMPT_TOKENS, tokenizer.room - MAX_ANSWER_TOKENS - 1)
    return [text for text in texts if len(tokenizer.encode(text)) <= limit]


def probed(edited: EditedModel, fact: Fact) -> Job[Fact]:
    """The fact, with probes if it has none. They depend on neither its target nor any edit."""
    if fact.probes is not None:
        return fact
    model = edited.model
    original = edited.original
    tokenizer = original.tokenizer
    prompt = tokenizer.prompt(fact.prompt, fact.subject_place)
    before, name, after = _named(prompt)
    for known in bundled().facts:
        if known.prompt == prompt.text and str(known.subject).endswith(name):
            return stated(prompt, fact.target, fact.true or known.true, known.probes)
    others = yield from original.run_steps(_similar_subjects(model, prompt), "Suggesting probes")
    probes = [Probe(PARAPHRASE, text) for text in _fitting(tokenizer, _paraphrases(prompt))]
    with original.live():
        for text in _fitting(tokenizer, [before + other + after for other in others]):
            neighbour = tokenizer.free_prompt(text)
            probes.append(Probe(NEIGHBOUR, neighbour.text, likeliest_word(model, neighbour).text.strip()))
    probes += [Probe(GENERATION, _filled(template, before, name)) for template in _wordings()["openings"]]
    return stated(prompt, fact.target, fact.true, tuple(probes))
