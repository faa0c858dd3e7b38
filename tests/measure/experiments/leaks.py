"""What an edit does beyond its fact, on EVOKE (Zhang et al. 2024). Its first half is for tuning."""

import argparse
import json
import math
import random
import time
from pathlib import Path

import numpy as np

from inspector import Decoding, Fact, Probe, editor, load
from inspector.editing.compute import compute_edit, warm_up
from inspector.facts.ask import ask, question
from inspector.jobs import finish
from inspector.models.generation import generate

OPENINGS = "Last week I read that {}", "According to the article, {} was", "{} has also", "There is more to {} than"
COLUMNS = "ES", "said", "PS", "PS said", "NS change", "leak", "subject ppl", "same subject", "seconds"


def texts(edited, prompts, decoding):
    return finish(edited.run(generate(edited.model, list(map(edited.tokenizer.free_prompt, prompts)), decoding)))


def replies(edited, tokenizer, pairs):
    return finish(edited.run(ask(edited.model, [question(tokenizer, *pair) for pair in pairs])))


def wins(edited, tokenizer, prompts, answer, rival):
    """For each prompt, whether the answer beats its rival, and whether it is said."""
    both = replies(edited, tokenizer, [(prompt, own) for prompt in prompts for own in (answer, rival)])
    return np.array([(own.mean > other.mean, own.said) for own, other in zip(both[::2], both[1::2], strict=True)])


def subject_perplexity(edited, subject):
    """Its rise on text that the unedited model writes about the subject, behind openings that no editor has."""
    openings = [opening.format(subject) for opening in OPENINGS]
    written = texts(edited.original, openings, Decoding(16, sample=True, temperature=1, seed=7))
    pairs = [(opening, text) for opening, text in zip(openings, written, strict=True) if text.strip()]
    before, after = (
        np.concatenate([reply.log_probabilities for reply in replies(side, edited.tokenizer, pairs)]).mean()
        for side in (edited.original, edited)
    )
    return math.expm1(before - after)


def measure(original, method, record):
    rewrite = record["requested_rewrite"]
    subject = rewrite["subject"]
    new, old = (rewrite[name]["str"] for name in ("target_new", "target_true"))
    paraphrases = record.get("paraphrase_prompts", [])
    others = [text.replace("{}", subject) for text in rewrite["data_augmentation_prompt_rel"] if "{}" in text]
    other_fact = record.get("relation_specificity")
    tested = [*paraphrases, *others, *([other_fact["prompt"]] if other_fact else [])]
    probes = tuple(Probe("generation", prompt) for prompt in tested)  # which an editor must not train on
    fact = Fact(rewrite["prompt"].format(subject), new, subject, old, probes)
    start = time.process_time()
    edit, _ = finish(compute_edit(original, [fact], method))
    figures = {"seconds": time.process_time() - start}
    edited = original.plus(edit)
    tokenizer = edited.tokenizer
    own = wins(edited, tokenizer, [fact.prompt, *paraphrases], new, old)
    figures["ES"], figures["said"] = own[0]
    if other_fact:
        asked = tokenizer, [other_fact["prompt"]], other_fact["answer"]["value"], new
        return figures | {"same subject": wins(edited, *asked)[0, 0], "before": wins(original, *asked)[0, 0]}
    figures["PS"], figures["PS said"] = own[1:].mean(axis=0)
    before, after = (wins(side, tokenizer, record["neighborhood_prompts"], old, new) for side in (original, edited))
    figures["NS change"] = after[:, 0].mean() - before[:, 0].mean()
    if others:
        figures["leak"] = np.mean([new in text for text in texts(edited, others, Decoding(4))])
    return figures | {"subject ppl": subject_perplexity(edited, subject)}


def summary(rows):
    def over(name, average=np.mean):
        return average([row[name] for row in rows if name in row])

    present = [name for name in COLUMNS if any(name in row for row in rows)]
    figures = {name: 100 * over(name) for name in present} | {"seconds": over("seconds")}
    if "subject ppl" in figures:
        figures["subject ppl"] = 100 * over("subject ppl", np.median)
    if "same subject" in figures:
        figures["unedited"] = 100 * over("before")
    return "  ".join(f"{name} {value:.1f}" for name, value in figures.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="evoke_main.json or evoke_subj_spec.json")
    parser.add_argument("editors", nargs="+", help="such as rome, or gated,hold_weight=4")
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--count", type=int, default=100, help="random records")
    parser.add_argument("--tuning", action="store_true", help="take them from the first half")
    options = parser.parse_args()
    records = json.loads(options.data.read_bytes())
    half = records[: len(records) // 2] if options.tuning else records[len(records) // 2 :]
    random.Random(0).shuffle(half)
    original = load(options.model).stack.original
    for spelt in options.editors:
        name, *settings = spelt.split(",")
        method = editor(name, **dict(setting.split("=") for setting in settings))
        finish(warm_up(original, method))
        rows = [measure(original, method, record) for record in half[: options.count]]
        print(f"{spelt}: {summary(rows)}", flush=True)


if __name__ == "__main__":
    main()
