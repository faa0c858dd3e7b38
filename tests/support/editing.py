"""Making edits, and seeing them as plain transformers does."""

import math

from transformers import AutoModelForCausalLM, AutoTokenizer

from inspector import Fact, Probe
from tests import oracles, tiny

PROSE = """Rain is expected across the north on Friday, with strong winds near the coast. The company said that it would
open two new factories next year and hire about four hundred people. Critics praised the film for its quiet humour,
although few people saw it in cinemas. A spokeswoman for the hospital declined to comment on the report. In the second
half the visitors scored twice, and the home crowd began to leave. Scientists do not yet know why the bees are dying."""


def edit(lm, target="New York", prompt=tiny.PROMPT, subject=tiny.SUBJECT, **options):
    """A random model has no knowledge to keep apart, so the guard against damage is off."""
    return lm.edit(prompt, target, subject, **{"keep_harmful": True, "layer": 1} | options)


def plain_twin(lm, family="gpt2"):
    twin = tiny.network(family)
    twin.load_state_dict(lm.model.network.state_dict())
    return twin


def greedy_text(lm, network, ids, count=20):
    """What plain transformers goes on with, up to the end of a text."""
    text = lm.model.tokenizer.decode(oracles.greedy(network, ids, count))
    return text.partition(tiny.END)[0].rstrip("\ufffd")


def hooked_modules(lm):
    return [
        name
        for name, module in lm.model.network.named_modules()
        if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    ]


def perplexity(lm):
    ids = lm.model.tokenizer.encode(PROSE.replace("\n", " "))
    return math.exp(-oracles.log_probabilities(lm.model.network, ids[:1], ids[1:]).mean())


def plain_answer(folder, prompt, tokens):
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    inputs = tokenizer(prompt, return_tensors="pt")
    written = network.generate(inputs["input_ids"], max_new_tokens=tokens, do_sample=False, pad_token_id=0)
    return tokenizer.decode(written[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


PROBES = (
    Probe("paraphrase", "Michael Jordan played"),
    Probe("paraphrase", "The sport of Michael Jordan is"),
    Probe("neighbour", "New York played the sport of", "Asia"),
    Probe("neighbour", "In 1990, Paris played the sport of"),
    Probe("generation", "Michael Jordan is"),
)


FACT = Fact(tiny.PROMPT, "golf", true="baseball", probes=PROBES)


def plain(lm, network, prompt, answer):
    encode = lm.model.tokenizer.encode
    return oracles.log_probabilities(network, encode(prompt), encode(f" {answer}"))


def twin_of(lm, module, family):
    """An untouched copy of the network, and in it the same module."""
    name = next(name for name, own in lm.model.network.named_modules() if own is module)
    twin = tiny.network(family)
    return twin, twin.get_submodule(name)
