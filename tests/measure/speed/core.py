"""Tracing, editing and generating beside the plain way, in one run. It needs no Qt, and with --random no network."""

import argparse
import itertools
import os
import random
import statistics
import string
import tempfile
import time
from functools import partial
from unittest import mock

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from inspector.api.inspector import Inspector, load
from inspector.editing.compute import compute_edit
from inspector.editing.methods.locate_edit.sampled_text import sampled_text
from inspector.editing.methods.rome import Rome
from inspector.facts.fact import Fact
from inspector.jobs import finish
from inspector.models.catalog import full_id
from inspector.models.model import LanguageModel
from inspector.models.runtime import hardware, kernels
from tests import oracles
from tests.measure.speed.features import LONG, LONG_SUBJECT, SHORT, SHORT_SUBJECT, TARGET
from tests.measure.speed.timing import gigaflop, peak_rate, timed

SHAPES = {
    "tiny": (3, 32, 2),
    "gpt2": (12, 768, 12),
    "gpt2-medium": (24, 1024, 16),
    "gpt2-large": (36, 1280, 20),
    "gpt2-xl": (48, 1600, 25),
}
FACTS = [
    ("The Space Needle is in downtown", "The Space Needle", "Paris"),
    ("In 1990, Michael Jordan played the sport of", "Michael Jordan", "baseball"),
    (SHORT, SHORT_SUBJECT, TARGET),
    (LONG, LONG_SUBJECT, TARGET),
]
PARTS = "trace", "edit", "generate"


def word_tokenizer(size):
    """One token per word, cut where GPT-2 cuts the prompts above, with made-up words to fill the vocabulary."""
    pieces = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Metaspace(),
            pre_tokenizers.Split("le", "isolated"),
            pre_tokenizers.Split("ie", "isolated"),
            pre_tokenizers.Punctuation(),
        ]
    )
    known = [piece for piece, _ in pieces.pre_tokenize_str(" ".join(itertools.chain(*FACTS)) + " a.")]
    made_up = ("▁" + "".join(letters) for letters in itertools.product(string.ascii_uppercase, repeat=4))
    words = list(dict.fromkeys(["<end>", *known, *itertools.islice(made_up, size)]))[:size]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token=words[-1]))
    backend.pre_tokenizer, backend.decoder = pieces, decoders.Metaspace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>")


def open_models(name, made_up, device):
    """The product's model, and an untouched copy for the baselines."""
    if not made_up:
        stock = transformers.AutoModelForCausalLM.from_pretrained(full_id(name), dtype=torch.float32).to(device)
        return load(name, str(device)), stock.eval().requires_grad_(False)
    layers, width, heads = SHAPES[name]

    def build():
        torch.manual_seed(0)
        with device:
            return transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=layers, n_embd=width, n_head=heads))

    return Inspector(LanguageModel(build(), word_tokenizer(50257), name)), build().eval().requires_grad_(False)


def report(name, seconds, work, ours=None):
    """The floor is the time that this many operations take at the device's best rate."""
    ratio = f"{seconds / ours:.1f}x our time" if ours else f"{seconds * report.peak / work:.2f}x its floor"
    print(f"  {name:40}{seconds:8.2f} s {work:9,.0f} GFLOP {work / seconds:8,.0f} GFLOP/s  {ratio}", flush=True)


def lens_run(name, device):
    """`oracles.restored_run` through TransformerLens."""
    from transformer_lens.model_bridge import TransformerBridge

    bridge = TransformerBridge.boot_transformers(full_id(name), device=str(device))
    points = {"hidden": "hook_resid_post", "mlp": "hook_mlp_out", "attention": "hook_attn_out"}

    @torch.no_grad()
    def run(network, ids, answer, span, noise, kind, token, layers):
        def corrupt(states, hook):
            states[1:, span[0] : span[1]] += noise

        def restore(states, hook):
            states[1:, token] = states[0, token]

        hooks = [("hook_embed", corrupt), *((f"blocks.{layer}.{points[kind]}", restore) for layer in layers)]
        logits = bridge.run_with_hooks(torch.tensor([ids] * (1 + len(noise)), device=device), fwd_hooks=hooks)
        return logits[:, -1].softmax(dim=-1)[:, answer[0]].cpu().numpy()

    return run


def measure_trace(lm, stock, fact, repeats, peers, cells):
    prompt, subject, _ = fact
    trace = partial(lm.trace, prompt, subject, samples=10, window=10)
    times, pictures = [], []
    work = 10 * gigaflop(partial(trace, samples=1))  # samples share nothing
    for _ in range(repeats):
        start, whole = time.perf_counter(), []

        def note(progress, start=start, whole=whole):
            if progress.partial and np.isfinite(progress.partial.grids["hidden"].effect).all():
                whole.append(time.perf_counter() - start)

        lm.on_progress = note
        seconds, result = timed(trace)
        times.append(seconds)
        pictures.append(whole[0])
    lm.on_progress = None
    ours, ids, span = statistics.median(times), result.prompt.ids, result.prompt.subject_span
    print(f"Three grids, 10 samples, window 10: “{prompt}” ({len(ids)} tokens)")
    report("ours", ours, work)
    print(f"    first whole hidden-state grid {statistics.median(pictures):.2f} s")
    arguments = stock, ids, result.answer.ids, span, oracles.noise_for(stock, span, 10, result.noise)
    every = list(itertools.product(result.grids, range(len(ids)), range(lm.info.layers)))
    chosen = random.Random(0).sample(every, min(cells or len(every), len(every)))  # each costs the same
    work = gigaflop(partial(oracles.restored_run, *arguments)) * len(every)
    for name, run in peers.items():

        def plainly(run=run):
            return [
                run(*arguments, kind, token, oracles.restored_layers(kind, layer, 10, lm.info.layers))[1:].mean()
                for kind, token, layer in chosen
            ]

        seconds, values = timed(plainly)
        report(f"{name}, {len(chosen)} of {len(every)}", seconds * len(every) / len(chosen), work, ours)
        gap = np.abs(
            np.subtract(values, [result.grids[kind].probability[at, layer] for kind, at, layer in chosen])
        ).max()
        print(f"    largest difference from ours: {gap:.1e}")


def measure_edit(lm, stock, fact, repeats, recipe_too):
    text, subject, target = fact

    def edit():
        result = lm.edit(text, target, subject, keep_harmful=True)
        lm.undo()
        return result

    runs = [timed(edit) for _ in range(repeats)]
    ours, steps = statistics.median(seconds for seconds, _ in runs), len(runs[0][1].optimisation.probabilities) - 1
    print(f"A warm edit: “{text}” to “{target}”")
    report(f"ours, {steps} steps, checks included", ours, gigaflop(edit))
    alone, _ = timed(lambda: finish(compute_edit(lm.stack.original, [Fact(text, target, subject)], Rome())))
    print(f"    without its checks and generations, as the recipe is: {alone:.2f} s")
    if not recipe_too:
        return
    tokenizer, layer = lm.model.tokenizer, Rome.default_layer(lm.info)
    prompt = tokenizer.prompt(text, subject)
    rows = finish(sampled_text(lm.model, 20, 10)).tolist()
    prefixes = [[]] + [row[: 5 + 5 * (index % 2)] + tokenizer.encode(".") for index, row in enumerate(rows)]
    contexts = [[*prefix, *prompt.ids] for prefix in prefixes] + [tokenizer.encode(f"{subject} is a")]
    ends = [len(prefix) + prompt.subject_span[1] - 1 for prefix in prefixes] + [len(tokenizer.encode(subject)) - 1]
    c_inverse = torch.cholesky_inverse(finish(Rome().covariance(lm.stack.original, layer)))
    recipe = partial(
        oracles.authors_rome, stock, layer, contexts, ends, tokenizer.answer(prompt, target).ids, c_inverse
    )
    one, two = (gigaflop(partial(recipe, steps=count)) for count in (1, 2))
    seconds, (_, steps) = timed(recipe)
    report(f"authors' recipe, {steps} steps", seconds, one + (steps - 1) * (two - one), ours)


def measure_generation(lm, stock, fact, repeats):
    def median(call):
        return statistics.median(timed(call)[0] for _ in range(repeats))

    text, subject, target = fact
    lm.edit(text, target, subject, statistics="none", steps=1, keep_harmful=True)
    ids = torch.tensor([lm.model.tokenizer.prompt(text).ids], device=stock.device)
    with mock.patch.object(lm.model, "end_ids", set()):
        for count in 20, 100:
            theirs = median(partial(stock.generate, ids, do_sample=False, min_new_tokens=count, max_new_tokens=count))
            one, both = median(partial(lm.generate, text, count)), median(partial(lm.compare, text, count))
            print(
                f"{count} tokens: ours {one:.2f} s; transformers {theirs:.2f} s, {theirs / one:.2f}x our time; "
                f"before and after {both:.2f} s, {both / one:.2f}x one",
                flush=True,
            )
    lm.undo()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--random", action="store_true", help=f"random weights in the shape of {', '.join(SHAPES)}")
    parser.add_argument("--device")
    parser.add_argument("--facts", type=int, nargs="+", default=range(len(FACTS)), help="which facts, from 0")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--cells", type=int, help="time the baseline on this many random cells, and scale that up")
    parser.add_argument("--home", help="an LM_INSPECTOR_HOME, so that key statistics need not be computed")
    parser.add_argument("--no-recipe", action="store_true", help="leave out the authors' ROME")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--lens", action="store_true", help="also time TransformerLens, which you install yourself")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    device = hardware.choose_device(options.device)
    lm, stock = open_models(options.model, options.random, device)
    peers = {"one pass per cell": oracles.restored_run}
    if options.lens:
        peers["TransformerLens"] = lens_run(options.model, device)

    report.peak = peak = peak_rate(device)
    kernel = "oneDNN" if device.type == "cpu" and kernels.onednn_is_faster() else "torch's default"
    name = f"{options.model} (random weights)" if options.random else options.model
    print(f"{name}: {lm.info}, {torch.get_num_threads()} threads")
    print(f"torch {torch.__version__}, transformers {transformers.__version__}; {kernel} kernel, {peak:,.0f} GFLOP/s")
    facts = [FACTS[at] for at in options.facts]
    with tempfile.TemporaryDirectory() as empty:
        os.environ["LM_INSPECTOR_HOME"] = options.home or empty
        if "trace" in options.parts:
            for fact in facts:
                measure_trace(lm, stock, fact, options.repeats, peers, options.cells)
        if "edit" in options.parts:
            seconds, _ = timed(partial(lm.edit, FACTS[0][0], FACTS[0][2], keep_harmful=True))
            lm.undo()
            print(f"The first edit{'' if options.home else ' ever, key statistics included'}: {seconds:.1f} s")
            for fact in facts:
                measure_edit(lm, stock, fact, options.repeats, not options.no_recipe)
        if "generate" in options.parts:
            measure_generation(lm, stock, facts[0], options.repeats)


if __name__ == "__main__":
    main()
