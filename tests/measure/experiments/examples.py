"""How clear each example's picture is on a model: the evidence behind `opens` in resources/examples.json."""

import argparse

from inspector.api.inspector import load
from inspector.facts.examples import examples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--samples", type=int, default=10)
    options = parser.parse_args()
    lm = load(options.model)
    print(options.model, lm.info.shape)
    for example in examples():
        top = lm.predict(example.prompt, subject=example.subject)[0]
        line = f"{example.prompt:46}{top.answer.text!r:14}{top.probability:4.0%}"
        if top.probability > 0.05:
            trace = lm.trace(example.prompt, example.subject, samples=options.samples)
            last = trace.prompt.subject_span[1] - 1
            sites = {"hidden": last, "mlp": last, "attention": -1}
            shares = (f"{kind} {trace.grids[kind].effect[at].max() / trace.p_clean:4.0%}" for kind, at in sites.items())
            line += f"  total effect {trace.total_effect:4.0%}  sites: {', '.join(shares)}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
