"""A small BabyLM evaluation folder in the real schemas, made up here, and its scores worked out with plain passes."""

import json
import random
from collections import defaultdict
from statistics import mean

import torch

from tests import tiny

NOUNS = "cat dog bird fish horse child robot farmer".split()
VERBS = "sleep run sing jump eat read swim wait".split()
THINGS = "key map hat cup pen bell".split()


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write(root, seed=0):
    pick, full = random.Random(seed), root / "full_eval"

    def pair():
        noun, verb = pick.choice(NOUNS), pick.choice(VERBS)
        return {"sentence_good": f"The {noun} {verb}s.", "sentence_bad": f"The {noun}s {verb}s."}

    def ewok(domain):
        (a, b), (x, y) = pick.sample(NOUNS, 2), pick.sample(VERBS, 2)
        return {
            "Domain": domain,
            "Context1": f"A {a} came.",
            "Context2": f"A {b} came.",
            "Target1": f"It {x}s.",
            "Target2": f"It {y}s.",
        }

    def boxes(numops):
        options = [f"the {thing}." for thing in pick.sample(THINGS, 3)]
        return {"input_prefix": f"Box 1 has {options[0]} Box 1 has ", "options": options, "numops": numops}

    def comps():
        a, b = pick.sample(NOUNS, 2)
        return {
            "prefix_acceptable": f"A {a}",
            "prefix_unacceptable": f"A {b}",
            "property_phrase": f"{pick.choice(VERBS)}s.",
        }

    def piqa(count):
        solutions = [
            f"use the {' and the '.join(pick.sample(THINGS, length + 1))}." for length in pick.sample(range(4), count)
        ]
        named = {f"solution{at}": text for at, text in enumerate(solutions)}
        return {"prompt": f"To {pick.choice(VERBS)},", **named, "label": pick.randrange(count)}

    for number in range(67):
        write_rows(
            full / f"blimp_filtered/p{number}.jsonl",
            [pair() | {"UID": f"p{number}"} for _ in range(1 + (number < 9) * 2)],
        )
    for number in range(5):
        write_rows(full / f"supplement_filtered/s{number}.jsonl", [pair() for _ in range(1 + number)])
    for number in range(11):
        write_rows(full / f"ewok_filtered/d{number}.jsonl", [ewok(f"d{number}") for _ in range(1 + number % 2)])
    for name, steps in {"regular": [0, 0, 0, 1], "ambiref": [0, 1, 2, 2], "move_contents": [3, 3]}.items():
        empty = {"input_prefix": "Box 1 has ", "options": ["the key.", "nothing."], "numops": 5}
        write_rows(full / f"entity_tracking/{name}.jsonl", [*map(boxes, steps), empty])
    for number, name in enumerate(["base", "wugs", "wugs_dist-before", "wugs_dist-in-between"]):
        write_rows(full / f"comps/comps_{name}.jsonl", [comps() for _ in range(2 + number)])
    write_rows(full / "global_piqa_parallel/eng_latn.jsonl", [piqa(4) for _ in range(7)])
    write_rows(full / "global_piqa_nonparallel/eng_latn.jsonl", [piqa(2) for _ in range(4)])
    write_rows(root / "fast_eval/blimp_fast/p0.jsonl", [pair() | {"UID": "p0"}])
    write_rows(
        full / "glue_filtered/boolq.valid.jsonl", [{"passage": "Cats sleep.", "question": "do cats sleep", "label": 1}]
    )
    write_rows(
        full / "glue_filtered/boolq.train.jsonl", [{"passage": "Dogs run.", "question": "do dogs fly", "label": 0}]
    )
    return root


def expected(network, root):
    """Each axis, straight from the files."""
    tokenizer = tiny.tokenizer()

    def after(context, ending):
        start = tokenizer(context)["input_ids"] or [0]
        ids = [0] * (not context) + tokenizer(context + ending)["input_ids"]
        with torch.no_grad():
            values = network(torch.tensor([ids])).logits[0].log_softmax(-1)
        return [float(values[at - 1, ids[at]]) for at in range(len(start), len(ids))]

    def files(pattern):
        return [
            list(map(json.loads, file.read_text().splitlines())) for file in sorted(root.glob(f"full_eval/{pattern}/*"))
        ]

    def pairs(row):
        return sum(after("", row["sentence_good"])) > sum(after("", row["sentence_bad"]))

    def likelier(ending, first, second):
        return sum(after(first, f" {ending}")) > sum(after(second, f" {ending}"))

    def ewok(row):
        one, two = row["Context1"], row["Context2"]
        return (likelier(row["Target1"], one, two) + likelier(row["Target2"], two, one)) / 2

    def boxes(rows):
        hits = defaultdict(list)
        for row in (row for row in rows if "nothing" not in "".join(row["options"])):
            right, *wrong = (sum(after(row["input_prefix"][:-1], f" {option}")) for option in row["options"])
            hits[row["numops"]].append(right > max(wrong))
        return mean(map(mean, hits.values()))

    def comps(row):
        return likelier(row["property_phrase"], row["prefix_acceptable"], row["prefix_unacceptable"])

    def piqa(row):
        scores = [mean(after(row["prompt"], f" {text}")) for name, text in row.items() if name.startswith("solution")]
        return scores.index(max(scores)) == row["label"]

    rules = {
        "blimp": ("blimp_filtered", pairs),
        "blimp-supplement": ("supplement_filtered", pairs),
        "ewok": ("ewok_filtered", ewok),
        "comps": ("comps", comps),
        "global-piqa": ("global_piqa_*", piqa),
    }
    scores = {task: mean(mean(map(rule, rows)) for rows in files(pattern)) for task, (pattern, rule) in rules.items()}
    return scores | {"entity-tracking": mean(map(boxes, files("entity_tracking")))}


def train(folder, seed, checkpoints=3, steps=6):
    """Really trains a tiny model, saving it as it goes. Returns each checkpoint's folder by the words it has seen."""
    network, tokenizer = (
        tiny.network(seed=seed, initializer_range=0.05, num_hidden_layers=2).requires_grad_(True),
        tiny.tokenizer(),
    )
    optimiser, pick, words, saved = torch.optim.Adam(network.parameters(), 4e-3), random.Random(seed), 0, {}
    for _ in range(checkpoints):
        for _ in range(steps):
            text = " ".join(f"The {pick.choice(NOUNS)} {pick.choice(VERBS)}s." for _ in range(10))
            ids, words = torch.tensor([[0, *tokenizer(text)["input_ids"]]]), words + len(text.split())
            optimiser.zero_grad()
            network(ids, labels=ids).loss.backward()
            optimiser.step()
        saved[words] = folder / f"words_{words}"
        network.save_pretrained(saved[words])
        tokenizer.save_pretrained(saved[words])
    return saved
