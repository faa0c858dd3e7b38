"""CounterFact scores of ROME at several layers: the evidence behind `MEASURED_LAYERS`."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from inspector.api.inspector import load
from inspector.benchmarks.editors.table import METRICS, number

SHOWN = "score", "efficacy", "paraphrase", "neighborhood_change", "worst_perplexity_change", "seconds_per_edit"


def drift(result):
    """How far neighbours' log-odds moved towards the new answer. It shows in far fewer records than NS needs."""
    pairs = (pair for outcome in result.scores for pair in zip(outcome.before, outcome.after, strict=True))
    return np.mean([new.rival - new.wanted - old.rival + old.wanted for old, new in pairs if old.kind == "neighbour"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="CounterFact in EasyEdit's flat form")
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--layers", type=int, nargs="+", required=True)
    parser.add_argument("--skip", type=int, default=1000, help="records to leave for reporting")
    parser.add_argument("--limit", type=int, default=40)
    options = parser.parse_args()
    lm = load(options.model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tuning.json")
        path.write_text(json.dumps(json.loads(options.data.read_bytes())[options.skip :][: options.limit]))
        for layer in options.layers:
            result = lm.bench("counterfact", path, layer=layer, generations=0)
            figures = "  ".join(f"{METRICS[name][0]} {number(name, result.metrics[name].value)}" for name in SHOWN)
            print(f"{options.model} layer {layer:2}  {figures}  drift {drift(result):.2f}", flush=True)


if __name__ == "__main__":
    main()
