"""The check at load, on faults that a short prompt does not show."""

import numpy as np
import pytest
import torch
from torch.nn import functional
from transformers.models.gpt2 import modeling_gpt2

from inspector.jobs import finish
from inspector.models import likelihood
from inspector.models.likelihood import Completion, partial_pass_works
from inspector.models.packed import check, forward
from inspector.models.scorer import Scorer
from tests import oracles, tiny

ROOMY = {"max_position_embeddings": 400}


def fused_attention_crashes(monkeypatch):
    monkeypatch.setattr(functional, "scaled_dot_product_attention", None)


def fused_attention_differs(monkeypatch):
    stock = functional.scaled_dot_product_attention
    monkeypatch.setattr(
        functional, "scaled_dot_product_attention", lambda query, *rest, **named: stock(1.2 * query, *rest, **named)
    )


def a_window_is_missing_from_the_mask(monkeypatch):
    """As in GPT-Neo, whose attention applies its local window by itself."""
    stock = modeling_gpt2.eager_attention_forward

    def windowed(module, query, key, value, mask, **named):
        too_far = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril(-200)
        return stock(module, query, key, value, mask.masked_fill(too_far, -1e30), **named)

    monkeypatch.setattr(modeling_gpt2, "eager_attention_forward", windowed)


@pytest.mark.parametrize("fault", [fused_attention_crashes, fused_attention_differs, a_window_is_missing_from_the_mask])
def test_a_fault_on_long_prompts_leads_to_plain_passes(fault, monkeypatch):
    fault(monkeypatch)
    model, twin = tiny.inspector(**ROOMY).model, tiny.network(**ROOMY)
    twin.set_attn_implementation("eager")
    assert not partial_pass_works(model)
    ids = np.random.RandomState(1).randint(520, size=300).tolist()
    (values,) = finish(Scorer(model).score([Completion(ids[:290], ids[290:])]))
    assert values == pytest.approx(oracles.log_probabilities(twin, ids[:290], ids[290:]), abs=1e-4)

    monkeypatch.setattr(likelihood, "long_attention_agrees", lambda _: True)
    assert partial_pass_works(tiny.inspector(**ROOMY).model)  # so only the long prompt shows the fault


@pytest.mark.parametrize("family", tiny.VARIANTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_sound_models_pass_on_a_long_prompt(family, dtype):
    assert check.LONG_PROMPT > forward.MANY_KEYS
    assert check.long_attention_agrees(tiny.inspector(family, to=dtype, **ROOMY).model)
