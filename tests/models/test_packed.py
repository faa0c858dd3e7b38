import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from inspector.jobs import finish
from inspector.models.likelihood import Completion, partial_pass_works
from inspector.models.packed import forward
from inspector.models.packed.prefix_tree import pack, padded, prefix_tree
from inspector.models.runtime import kernels
from inspector.models.scorer import Scorer
from tests import oracles, tiny

sequences = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=9), min_size=1, max_size=30)


@given(sequences)
def test_the_tree_has_one_node_per_distinct_prefix(rows):
    tree = prefix_tree(padded(rows))
    prefixes = sorted({tuple(row[:end]) for row in rows for end in range(1, len(row) + 1)})
    assert [(value, position + 1) for value, position in zip(tree.value, tree.position, strict=True)] == [
        (prefix[-1], len(prefix)) for prefix in prefixes
    ]
    for row, nodes in zip(rows, tree.node, strict=True):
        assert [prefixes[node] for node in nodes[: len(row)]] == [tuple(row[: end + 1]) for end in range(len(row))]


@given(sequences, st.data())
def test_each_slot_sees_exactly_its_ancestors(rows, data):
    tree = prefix_tree(padded(rows))
    prefixes = sorted({tuple(row[:end]) for row in rows for end in range(1, len(row) + 1)})
    chosen = data.draw(st.lists(st.integers(0, len(tree) - 1), min_size=1, max_size=90))
    packing = pack(tree, np.sort(chosen))
    table = np.concatenate([packing.nodes, np.arange(len(tree))])
    for slot, node in enumerate(packing.nodes):
        box, place = divmod(slot, packing.positions.shape[1])
        seen = sorted(prefixes[key] for key in table[packing.keys[box][packing.visible[box, place]]])
        assert seen == [prefixes[node][:end] for end in range(1, len(prefixes[node]) + 1)]


def test_a_silently_wrong_partial_pass_is_caught_and_avoided(lm, monkeypatch):
    monkeypatch.setattr(forward.PackedPass, "_mask", lambda self, stock: stock.new_zeros(1, 1, 1, 1))
    assert not partial_pass_works(lm.model)
    (values,) = finish(Scorer(lm.model).score([Completion([5, 6], [7, 8, 9])]))
    assert values == pytest.approx(oracles.log_probabilities(tiny.network(), [5, 6], [7, 8, 9]), abs=1e-4)


@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_both_kernels_give_the_stock_outputs_and_gradients(family, onednn, monkeypatch):
    if onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(kernels, "onednn_is_faster", lambda: onednn)
    fast, stock = tiny.inspector(family).model.network, tiny.network(family)
    x = torch.randn(2, 5, 48, requires_grad=True)
    outputs = [network(inputs_embeds=x).logits for network in (fast, stock)]
    gradients = [torch.autograd.grad(output.square().mean(), x)[0] for output in outputs]
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=0)
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)
    for network in fast, stock:  # a prepacked copy must follow a change in place
        oracles.site(network, "projection", 0).weight.mul_(2)
    torch.testing.assert_close(
        *(network(inputs_embeds=x.detach()).logits for network in (fast, stock)), atol=1e-4, rtol=0
    )
