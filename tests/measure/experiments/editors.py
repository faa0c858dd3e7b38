"""Every editor on CounterFact and zsRE, and what many edits do to a model."""

import argparse
import os
import tempfile
from pathlib import Path
from unittest import mock

from inspector.api.inspector import load
from inspector.benchmarks.editors.table import number
from inspector.editing.methods.hypernetworks import inference
from inspector.editing.methods.hypernetworks.networks import Plain
from inspector.editing.methods.registry import EDITORS, editor_title
from inspector.storage.paths import cache_folder

COUNTERFACT = "score", "efficacy", "paraphrase", "neighborhood", "generated", "fluency", "worst_perplexity_change"
ZSRE = "efficacy", "paraphrase", "specificity"


def figures(result, names):
    return [number(name, result.metrics[name].value) if name in result.metrics else "" for name in names]


def table(lm, data, limit, methods):
    for method in methods:
        counterfact = lm.bench("counterfact", data / "counterfact_flat", method=method, limit=limit, generations=16)
        zsre = lm.bench("zsre", data / "zsre", method=method, limit=limit // 2, generations=0)
        cells = (
            "Unedited" if method == "none" else editor_title(method),
            *figures(counterfact, (*COUNTERFACT, "seconds_per_edit")),
            " / ".join(figures(zsre, ZSRE)),
        )
        print("|", " | ".join(cells), "|", flush=True)


def plain_step(lm, data, limit, records):
    """MEND's own code, with no transform, at the step size that does best by its loss."""

    def untransformed(model, method, recipe):
        return Plain(inference.shapes_for(model, recipe))

    with tempfile.TemporaryDirectory() as home, mock.patch.object(inference, "untrained", untransformed):
        (Path(home) / "cache").symlink_to(cache_folder())
        os.environ["LM_INSPECTOR_HOME"] = home
        print(lm.train("mend", records, steps=200).summary)
        table(lm, data, limit, ["mend"])


def many(lm, data):
    def news():
        return lm.bench("perplexity", data / "ntrex/newstest2019-src.eng.txt", sample=200).metrics["perplexity"].value

    before = news()
    for method, count in ("rome", 50), ("memit", 200):
        result = lm.edit_many(data / "counterfact_flat", method=method, limit=count)
        print(f"{editor_title(method)}: {result.summary} On news: {news() / before - 1:+.1%}.", flush=True)
        lm.undo()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with counterfact_flat/, zsre/ and ntrex/")
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--limit", type=int, default=50)
    parser.add_argument("--method", action="append", help="only this editor's row; may be repeated")
    parser.add_argument("--plain", type=Path, help="only the row of MEND without its networks, tuned on these records")
    options = parser.parse_args()
    lm = load(options.model)
    if options.plain:
        plain_step(lm, options.data, options.limit, options.plain)
    elif options.method:
        table(lm, options.data, options.limit, options.method)
    else:
        many(lm, options.data)
        ready = [name for name, editor in EDITORS.items() if editor().is_ready(lm.info)]
        table(lm, options.data, options.limit, ["none", *ready])


if __name__ == "__main__":
    main()
