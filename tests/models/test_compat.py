"""These fail when a library drops a private name, which would otherwise only make the program slow."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from accelerate.hooks import attach_align_device_hook
from torch import nn

import inspector
from inspector.models.hooks import replaced_forward
from inspector.models.runtime import compat, kernels
from tests import tiny


def test_onednn_is_found_wherever_torch_has_it():
    assert compat.has_onednn() == torch.backends.mkldnn.is_available()


@pytest.mark.parametrize("name", ["onednn_linear", "onednn_layout", "write_count"])
def test_without_a_part_of_onednn_the_stock_kernel_is_used(name, monkeypatch):
    monkeypatch.setattr(compat, name, lambda *_, **__: torch.ops.mkldnn.dropped_in_this_release)
    monkeypatch.setattr(compat, "has_onednn", compat.has_onednn.__wrapped__)
    assert not kernels.onednn_is_faster.__wrapped__()


@pytest.mark.parametrize(
    "watch",
    [
        lambda module: module.register_forward_hook(print),
        lambda module: module.register_forward_pre_hook(print),
        lambda module: module.register_full_backward_hook(print),
        lambda module: module.register_full_backward_pre_hook(print),
        lambda module: replaced_forward(module, print),
        lambda _: nn.modules.module.register_module_forward_hook(print),
    ],
)
def test_every_kind_of_hook_is_noticed(watch):
    module = nn.Linear(2, 2)
    with watch(module):
        assert compat.is_hooked(module)
    assert not compat.is_hooked(module)


def test_a_module_whose_hooks_cannot_be_seen_counts_as_hooked():
    assert compat.is_hooked(SimpleNamespace())


def test_fused_attention_is_switched_on_and_off(lm, monkeypatch):
    network, ids = lm.model.network, torch.tensor([[1, 2, 3]])
    assert compat.can_switch_to_sdpa(network)
    monkeypatch.setattr(nn.functional, "scaled_dot_product_attention", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError), compat.sdpa_attention(network):
        network(ids)
    network(ids)
    assert not compat.can_switch_to_sdpa(SimpleNamespace(config=network.config))


def test_an_offloaded_module_runs_its_new_class():
    class Silent(nn.Linear):
        def forward(self, x):
            return 0 * super().forward(x)

    module = nn.Linear(2, 2)
    attach_align_device_hook(module, "cpu", offload=True, weights_map=module.state_dict())
    assert "weight" in compat.accelerate_hook(module).weights_map
    assert not compat.is_hooked(module)
    with replaced_forward(module, print):
        assert compat.is_hooked(module)
    compat.change_class(module, Silent)
    assert not module(torch.ones(2)).any()


def test_no_other_module_uses_these_names():
    private = re.compile(r"torch\.ops|torch\._|\._version\b|_forward_hooks|_hf_hook|_old_forward|\._supports|\._attn")
    sources = Path(inspector.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if private.search(path.read_text("utf-8"))] == ["compat.py"]


@pytest.mark.parametrize("part", ["c_fc", "act"])
def test_hooks_in_gpt2s_mlp_see_what_stock_transformers_shows(lm, part):
    seen, ids = [], torch.tensor([[1, 2, 3]])

    def halve(_, inputs, output):
        seen.append((inputs[0], output))
        return output / 2

    logits = []
    for network in lm.model.network, tiny.network():
        with network.transformer.h[1].mlp.get_submodule(part).register_forward_hook(halve):
            logits.append(network(ids).logits)
    torch.testing.assert_close(*seen, atol=1e-4, rtol=0)
    torch.testing.assert_close(*logits, atol=1e-4, rtol=0)


def test_gelu_is_fused_while_nothing_is_hooked(lm, monkeypatch):
    monkeypatch.setattr(nn.GELU, "forward", None)
    x = torch.randn(3, 48)
    torch.testing.assert_close(lm.model.mlp(0)(x), tiny.network().transformer.h[0].mlp(x), atol=1e-4, rtol=0)
