"""Benchmark tasks beside lm-evaluation-harness at its best batch size, in one run. Install `lm_eval` yourself."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from inspector.api.inspector import load
from inspector.models.catalog import full_id
from tests.measure.speed.timing import gigaflop, timed

CASES = {
    "arc": ("arc", "arc_challenge/ARC-Challenge-Test.jsonl", 0),
    "hellaswag": ("hellaswag", "hellaswag/hellaswag_val_sample_1000.jsonl", 0),
    "mmlu-5-shot": ("mmlu", "mmlu/test/astronomy_test.csv", 5),
    "sentences-en": ("perplexity", "ntrex/newstest2019-src.eng.txt", 0),
    "sentences-de": ("perplexity", "ntrex/newstest2019-ref.deu.txt", 0),
}


def their_scores(peer, result):
    """The same prompts through the harness's scorer alone, so that its time leaves out reading the data."""
    if result.about.is_text:
        pairs = [("", item.choices[0]) for item in result.items]
    else:
        shots = result.about.shots
        pairs = [(result.dataset.prompt(item, shots), f" {choice}") for item in result.items for choice in item.choices]
    requests = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
    return np.array([value for value, _ in peer.loglikelihood(requests, disable_tqdm=True)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with " + ", ".join(path for _, path, _ in CASES.values()))
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4, 16])
    options = parser.parse_args()
    lm = load(options.model)
    peer = HFLM(full_id(options.model), device=str(lm.model.device), dtype="float32")
    with tempfile.TemporaryDirectory() as os.environ["LM_INSPECTOR_HOME"]:
        their_scores(peer, lm.bench("choices", limit=5))  # both warm up
        for name in options.cases:
            task, path, shots = CASES[name]
            bench = partial(lm.bench, task, options.data / path, shots=shots, limit=options.limit)
            ours, result = timed(bench)
            times = {}
            for peer.batch_size_per_gpu in options.batch_sizes:
                times[peer.batch_size], theirs = timed(partial(their_scores, peer, result))
            gap = np.abs(np.concatenate([score.log_likelihoods for score in result.scores]) - theirs).max()
            by_size = ", ".join(f"{seconds:.1f} s at batch {size}" for size, seconds in times.items())
            print(
                f"{name}: ours {ours:.2f} s ({gigaflop(bench) / ours:,.0f} GFLOP/s); harness {by_size}; "
                f"{min(times.values()) / ours:.1f}x; largest difference {gap:.1e}",
                flush=True,
            )


if __name__ == "__main__":
    main()
