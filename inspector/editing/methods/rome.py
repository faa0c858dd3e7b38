"""ROME: Meng, Bau, Andonian and Belinkov 2022, "Locating and Editing Factual Associations in GPT".

An MLP's output projection W is read as a memory from keys k to values v. The subject's key k* gets a new value v*:

    W' = W + Λ (C⁻¹ k*)ᵀ,   Λ = (v* − W k*) / ((C⁻¹ k*)ᵀ k*)
"""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from dataclasses import dataclass

import torch
from torch import Tensor

from inspector.editing.edited_model import EditedModel
from inspector.editing.interventions import MatrixUpdate
from inspector.editing.methods.editor import setting
from inspector.editing.methods.locate_edit.contexts import Contexts, auxiliary_prompts
from inspector.editing.methods.locate_edit.editor import LocateAndEdit
from inspector.editing.methods.locate_edit.keys import read_ends, unwhitened, whitened
from inspector.editing.methods.locate_edit.lookalikes import lookalikes
from inspector.editing.methods.locate_edit.value_optimisation import AuxiliaryLoss, optimise_value
from inspector.editing.results import Optimisation, Written
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job, labelled

# The grid on which the lookalikes' weight is searched: divided by each of these, until it is next to none.
_WEIGHT_DIVISORS = tuple(1.5**step for step in range(16))


@dataclass(frozen=True, kw_only=True)
class Rome(LocateAndEdit):
    name = "rome"
    title = "ROME"
    about = "A rank-one change at the subject's last token"

    similar_token_count: int = setting(16, "number of similar tokens to protect", 0, 100)
    namesake_count: int = setting(8, "number of namesakes to protect", 0, 100)
    # In C, for keys of length 1 under C⁻¹.
    own_weight: float = setting(10.0, "weight of the subject's keys", 1e-6)
    lookalike_weight: float = setting(3.0, "weight of lookalikes' keys", 1e-6)
    # Protecting lookalikes may make ordinary text feel the update this many times more. Over many edits that harm adds
    # up, so the allowance falls.
    first_exposure: float = setting(3.0, "exposure allowed to the first fact", 1)
    last_exposure: float = setting(1.2, "exposure allowed to late facts", 1)
    exposure_halfway: float = setting(3.0, "number of facts at which it is halfway", 1e-6)
    # See `AuxiliaryLoss`.
    loose_weight: float = setting(0.4, "weight of the loose wording")
    loose_loss: float = setting(0.7, "loss that is enough on the loose wording")
    weakened_share: float = setting(0.45, "share of a weakened edit", 0, 1)
    weakened_weight: float = setting(0.3, "weight of the weakened edit")
    weakened_rise: float = setting(1.5, "rise that a weakened edit may cause")

    def write(self, base: EditedModel, fact: TokenizedFact) -> Job[Written]:
        model = base.model
        tokenizer = base.original.tokenizer
        (layer,) = self.layers(model)
        c_factor = yield from self.covariance(base, layer)
        words = yield from self.prefixes(base)

        own = yield from self.subject_rows(base, fact)
        others = lookalikes(model, tokenizer, fact.prompt, words, self.similar_token_count, self.namesake_count)
        keys, _ = yield from base.run_steps(read_ends(model, [*own, *others], layer), "Reading the subject's key")
        k_star = keys[: len(own)].mean(dim=0)  # [in]
        earlier_facts = sum(len(edit.facts) for edit in base.edits)
        c_inv_k = k_star if c_factor is None else self._direction(c_factor, keys, len(own), earlier_facts)
        response = c_inv_k @ k_star  # (C⁻¹k*)ᵀ k*
        gate = c_inv_k / response  # [in]: a token with the key k gets the share kᵀ gate of v* − W k*
        auxiliary_loss = AuxiliaryLoss(
            self.loose_weight, self.loose_loss, self.weakened_share, self.weakened_weight, self.weakened_rise
        )

        def value(contexts: Contexts) -> Job[tuple[Tensor, Optimisation]]:
            yield from labelled(contexts.record(), "Reading the subject's state")
            earlier = base.moved_value(layer, k_star)
            # Each token gets the share that the real update will give it, so the loss seen here is the edited model's.
            return (yield from optimise_value(contexts, self, lambda keys: keys @ gate, earlier, auxiliary_loss))

        auxiliary = auxiliary_prompts(tokenizer, fact, words)
        delta, optimisation = yield from self.in_contexts(base, fact, value, auxiliary)  # [out]: v* − W k*
        left = delta / response  # Λ
        return Written([MatrixUpdate(layer, left[:, None].cpu().numpy(), c_inv_k[None].cpu().numpy())], optimisation)

    def _direction(self, c_factor: Tensor, keys: Tensor, own: int, earlier_facts: int) -> Tensor:
        """C⁻¹k* up to its scale, with `keys` added to C: first the subject's `own`, then its lookalikes'.

        By Woodbury's identity, that is the direction that ordinary text feels least among those that give the subject's
        keys about 1 and the others about 0. A lookalike that is nearly the subject costs too much, and counts less.
        """
        keys = whitened(c_factor, keys)  # [key, in]
        gram = keys @ keys.T  # [key, key]: Kᵀ C⁻¹ K
        unit = gram.diagonal()[:own].mean()  # the squared length of the subject's keys
        wanted = (torch.arange(len(keys), device=keys.device) < own).float()  # [key]

        def direction(lookalike_weight: float) -> Tensor:
            slack = unit / torch.where(wanted > 0, self.own_weight, lookalike_weight)
            found: Tensor = torch.linalg.solve(gram + torch.diag(slack), wanted) @ keys
            return found / (found @ keys[:own].mean(dim=0))

        candidates = torch.stack([direction(self.lookalike_weight / divisor) for divisor in _WEIGHT_DIVISORS])
        exposure = candidates.square().sum(dim=1)  # [candidate]: the mean squared response of ordinary text
        fall = 1 + earlier_facts / self.exposure_halfway
        allowed = self.last_exposure + (self.first_exposure - self.last_exposure) / fall
        most_protective = (exposure <= allowed * exposure[-1]).int().argmax()
        return unwhitened(c_factor, candidates[most_protective][None])[0]
