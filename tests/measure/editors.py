"""Every editor on CounterFact and zsRE, and what many edits do to a model."""

import argparse
from pathlib import Path

from inspector.api import load
from inspector.benchmarks.edit_table import number
from inspector.editing.methods import METHODS

COUNTERFACT = "score", "efficacy", "paraphrase", "neighborhood", "generated", "fluency", "worst_perplexity_change"
ZSRE = "efficacy", "paraphrase", "specificity"


def figures(result, names):
    return [number(name, result.metrics[name].value) if name in result.metrics else "" for name in names]


def table(lm, data, limit):
    for method, name in ({"none": "Unedited"} | METHODS).items():
        counterfact = lm.bench("counterfact", data / "counterfact_flat", method=method, limit=limit, generations=16)
        zsre = lm.bench("zsre", data / "zsre", method=method, limit=limit // 2, generations=0)
        cells = name, *figures(counterfact, (*COUNTERFACT, "seconds_per_edit")), " / ".join(figures(zsre, ZSRE))
        print("|", " | ".join(cells), "|", flush=True)


def many(lm, data):
    def news():
        return lm.bench("perplexity", data / "ntrex/newstest2019-src.eng.txt", sample=200).metrics["perplexity"].value

    before = news()
    for method, count in ("rome", 50), ("memit", 200):
        result = lm.edit_many(data / "counterfact_flat", method=method, limit=count)
        print(f"{METHODS[method]}: {result.summary} On news: {news() / before - 1:+.1%}.", flush=True)
        lm.undo()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with counterfact_flat/, zsre/ and ntrex/")
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--limit", type=int, default=50)
    options = parser.parse_args()
    lm = load(options.model)
    many(lm, options.data)
    table(lm, options.data, options.limit)


if __name__ == "__main__":
    main()
