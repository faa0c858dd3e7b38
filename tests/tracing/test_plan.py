"""The plan, for any mix of patches."""

from functools import cache

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inspector.jobs import finish
from inspector.models.likelihood import Completion
from inspector.tracing.patching.passes import plain_pass, planned_pass
from inspector.tracing.patching.plan import plan_layers
from inspector.tracing.patching.setup import Patch, PromptPair, draw_noise
from inspector.tracing.results import KINDS
from tests import tiny

LAYERS = 4


@cache
def model():
    return tiny.inspector("llama").model


def tokens(fewest, most):
    return st.lists(st.integers(1, 519), min_size=fewest, max_size=most)


@st.composite
def cases(draw):
    """Prompts whose subjects may differ in length, with patches of every kind."""
    before, subject, after, answer = draw(st.tuples(tokens(0, 2), tokens(1, 3), tokens(0, 3), tokens(1, 2)))
    other = draw(st.just(subject) | tokens(1, 3))
    pair = PromptPair(
        Completion(before + subject + after, answer),
        Completion(before + other + after, answer),
        subject=(len(before), len(before) + len(other)),
        foil=0,
    )
    token = st.integers(0, len(pair.corrupted.context) - 1)
    layers = st.builds(range, st.integers(0, LAYERS - 1), st.integers(0, LAYERS))
    patch = st.one_of(
        st.builds(Patch, st.sampled_from(KINDS), token, layers),
        st.builds(Patch, st.just("hidden"), token, layers, frozen=st.sampled_from(["mlp", "attention"])),
        st.builds(Patch, st.just("attention"), token, layers, head=st.integers(0, 3)),
    )
    return pair, draw(st.lists(patch, min_size=1, max_size=6))


@given(cases())
def test_the_planned_pass_reads_what_whole_passes_read(case):
    pair, patches = case
    noise = draw_noise(model(), pair.subject, samples=2, deviation=0.5, seed=0)
    planned = finish(planned_pass(model(), pair, plan_layers(pair, patches, LAYERS), noise))
    plain = finish(plain_pass(model(), pair, patches, noise))
    np.testing.assert_allclose(planned[..., 0], plain[..., 0], rtol=1e-3)
    np.testing.assert_allclose(planned[..., 1], plain[..., 1], atol=1e-3)


@given(cases())
def test_a_patch_that_repeats_costs_nothing(case):
    pair, patches = case
    for once, twice in zip(plan_layers(pair, patches, LAYERS), plan_layers(pair, patches * 2, LAYERS), strict=True):
        np.testing.assert_array_equal(np.unique(once.inputs), np.unique(twice.inputs))
        np.testing.assert_array_equal(twice.read[-len(patches) :], once.read[-len(patches) :])
