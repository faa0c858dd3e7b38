"""Checking traces against plain hooks."""

import numpy as np

from inspector import Fact
from tests import oracles


def assert_equals_plain_hooks(trace, network, rtol=2e-4, atol=1e-12):
    """Relative, because a random model's probabilities are so small that anything is within 1e-5 of them."""
    noise = oracles.noise_for(network, trace.prompt.subject_span, trace.samples, trace.noise, trace.seed)
    run = network, trace.prompt.ids, trace.answer.ids, trace.prompt.subject_span, noise
    clean, *corrupted = oracles.restored_run(*run)
    np.testing.assert_allclose([trace.p_clean, trace.p_corrupted], [clean, np.mean(corrupted)], rtol, atol)
    for kind, expected in oracles.plain_grids(*run, trace.window).items():
        np.testing.assert_allclose(trace.grids[kind].probability, expected.mean(axis=2), rtol, atol)
        error = (expected - corrupted).std(axis=2, ddof=1) / np.sqrt(trace.samples)
        np.testing.assert_allclose(trace.grids[kind].standard_error, error, atol=rtol * expected.max() + atol)


def known_facts(lm, count=4):
    """Prompts that the random model continues with a whole word, which so counts as known."""
    facts = []
    for number in range(2000):
        prompt = f"So New York {'Rome ' * (number % 2)}Paris is the {number} sport of"
        first, text = lm.predict(prompt, 1)[0].answer.text, lm.generate(prompt, 2)
        if first[0] == " " and first[1:].isalpha() and not text[len(first) :][:1].isalnum():
            facts.append(Fact(prompt, first))
        if len(facts) == count:
            return facts
