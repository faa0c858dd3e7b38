"""The methods as their authors compute them: whole passes of an untouched transformers model, with hooks.

Nothing here imports the product. The tests compare against it, and the speed benchmark times it.
"""

from contextlib import ExitStack

import numpy as np
import torch

SITES = {  # blocks, attention, MLP's output projection
    "gpt2": ("transformer.h", "attn", "mlp.c_proj"),
    "gpt_neox": ("gpt_neox.layers", "attention", "mlp.dense_4h_to_h"),
    "gptj": ("transformer.h", "attn", "mlp.fc_out"),
    "phi": ("model.layers", "self_attn", "mlp.fc2"),
    "opt": ("model.decoder.layers", "self_attn", "fc2"),
    "gemma3": ("model.language_model.layers", "self_attn", "mlp.down_proj"),
    "llama": ("model.layers", "self_attn", "mlp.down_proj"),  # and all the others
}


def site(network, kind, layer):
    blocks, attention, projection = SITES.get(network.config.model_type, SITES["llama"])
    mlp = ".fc2" if projection == "fc2" else ".mlp"
    inner = {"hidden": "", "mlp": mlp, "attention": f".{attention}", "projection": f".{projection}"}[kind]
    return network.get_submodule(f"{blocks}.{layer}{inner}")


def by_token(output, rows):
    states = output[0] if isinstance(output, tuple) else output
    return states.view(rows, -1, states.shape[-1])


def noise_for(network, span, samples, deviation, seed=1):
    shape = samples, span[1] - span[0], network.get_input_embeddings().embedding_dim
    return torch.from_numpy(deviation * np.random.RandomState(seed).randn(*shape)).float().to(network.device)


@torch.no_grad()
def restored_run(network, ids, answer, span, noise, kind="hidden", token=0, layers=()):
    """The answer's probability in the clean run, then in each corrupted run with the given states restored."""

    def corrupt(module, inputs, output):
        output[1:, span[0] : span[1]] += noise

    def restore(module, inputs, output):
        states = by_token(output, 1 + len(noise))
        states[1:, token] = states[0, token]

    batch = torch.tensor([[*ids, *answer[:-1]]] * (1 + len(noise)), device=network.device)
    with ExitStack() as hooks:
        hooks.enter_context(network.get_input_embeddings().register_forward_hook(corrupt))
        for layer in layers:
            hooks.enter_context(site(network, kind, layer).register_forward_hook(restore))
        probabilities = network(batch).logits[:, len(ids) - 1 :].float().softmax(dim=-1)
    return probabilities[:, range(len(answer)), list(answer)].double().prod(dim=1).cpu().numpy()


@torch.no_grad()
def patched_run(network, clean_ids, other_ids, span, noise, restored=(), frozen=(), head=None, then=None):
    """The last log-probabilities of the corrupted run, [sample, vocabulary], by three separate passes.

    `restored` holds (kind, layer, clean token, corrupted token), and `frozen` (kind, layer, corrupted token).
    With `head`, only that head of the attention is restored. `then` is other noise for the last pass.
    """
    rows, kept = len(noise), {}

    def module(kind, layer):
        found = site(network, kind, layer)
        names = "c_proj", "out_proj", "dense", "o_proj"
        return found if head is None else next(getattr(found, name) for name in names if hasattr(found, name))

    def run(ids, noise, actions):
        def corrupt(_, inputs, output):
            output[:, span[0] : span[1]] += noise

        with ExitStack() as hooks:
            if noise is not None:
                hooks.enter_context(network.get_input_embeddings().register_forward_hook(corrupt))
            for (kind, layer), act in actions:
                if head is None:
                    hook = module(kind, layer).register_forward_hook(
                        lambda *call, act=act: act(by_token(call[2], rows))
                    )
                else:
                    hook = module(kind, layer).register_forward_pre_hook(lambda _, x, act=act: act(by_token(x, rows)))
                hooks.enter_context(hook)
            return network(torch.tensor([list(ids)] * rows)).logits[:, -1].double().log_softmax(dim=-1).numpy()

    def keep(key, token):
        return key[:2], lambda states: kept.update({key: states[:, token].clone()})

    def put(key, token):
        def act(states):
            width = states.shape[-1] // network.config.get_text_config().num_attention_heads
            columns = slice(None) if head is None else slice(head * width, (head + 1) * width)
            states[:, token, columns] = kept[key][:, columns]

        return key[:2], act

    run(clean_ids, None, [keep(place, place[2]) for place in restored])
    run(other_ids, noise, [keep(place, place[2]) for place in frozen])
    return run(other_ids, noise if then is None else then, [put(place, place[-1]) for place in (*restored, *frozen)])


def restored_layers(kind, layer, window, depth):
    return [layer] if kind == "hidden" else range(max(0, layer - window // 2), min(depth, layer - (-window // 2)))


def plain_grids(network, ids, answer, span, noise, window, run=restored_run):
    """One forward pass per cell. Each grid is [token, layer, sample]."""
    depth = network.config.get_text_config().num_hidden_layers
    return {
        kind: np.array(
            [
                [
                    run(network, ids, answer, span, noise, kind, token, restored_layers(kind, layer, window, depth))[1:]
                    for layer in range(depth)
                ]
                for token in range(len(ids))
            ]
        )
        for kind in ("hidden", "mlp", "attention")
    }


@torch.no_grad()
def log_probabilities(network, context, continuation):
    logits = network(torch.tensor([[*context, *continuation[:-1]]], device=network.device)).logits[
        0, len(context) - 1 :
    ]
    return logits.double().log_softmax(dim=-1)[range(len(continuation)), list(continuation)].cpu().numpy()


@torch.no_grad()
def greedy(network, ids, count):
    ids = list(ids)
    for _ in range(count):
        ids.append(int(network(torch.tensor([ids], device=network.device)).logits[0, -1].argmax()))
    return ids[-count:]


def authors_rome(network, layer, contexts, subject_ends, target, c_inverse, steps=20):
    """ROME by the paper's recipe. The last context is "{subject} is a". Returns the update and the steps taken."""
    device, count = network.device, len(contexts) - 1
    rows = [[*context, *target[:-1]] for context in contexts[:-1]] + [list(contexts[-1])]
    longest = max(map(len, rows))
    ids = torch.tensor([row + [0] * (longest - len(row)) for row in rows], device=device)
    mask = torch.tensor([[1] * len(row) + [0] * (longest - len(row)) for row in rows], device=device)
    subjects = torch.arange(len(rows), device=device), torch.tensor(subject_ends, device=device)
    reads = torch.tensor(
        [range(len(context) - 1, len(context) - 1 + len(target)) for context in contexts[:-1]], device=device
    )
    delta = torch.zeros(network.config.hidden_size, device=device, requires_grad=True)
    seen = {}

    def add_delta(module, inputs, output):
        seen.update(keys=inputs[0][subjects].detach(), value=output[subjects][0].detach())
        return output.index_put(subjects, delta, accumulate=True)

    optimiser = torch.optim.Adam([delta], lr=0.5)
    with site(network, "projection", layer).register_forward_hook(add_delta):
        with torch.no_grad():
            network(ids, attention_mask=mask)
        direction = c_inverse @ seen["keys"][:count].mean(dim=0)
        for step in range(1, steps + 1):
            optimiser.zero_grad()
            log_p = network(ids, attention_mask=mask).logits.log_softmax(dim=-1)
            essence = log_p[-1, subject_ends[-1]]
            first = seen.setdefault("essence", essence.detach())
            loss = (
                -log_p[subjects[0][:count, None], reads, torch.tensor(target, device=device)].mean()
                + 0.0625 * (essence.exp() * (essence - first)).sum()
                + 0.5 * delta.norm() / seen["value"].norm() ** 2
            )
            if loss < 0.05 or step == steps:
                break
            loss.backward()
            optimiser.step()
            delta.data *= (4 * seen["value"].norm() / delta.data.norm()).clamp(max=1)
    return torch.outer(delta.detach() / (seen["keys"][0] @ direction), direction), step
