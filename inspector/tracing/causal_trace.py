"""The tracing jobs: the three grids, severed paths, and single heads. Each yields its result so far."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inspector.errors import InspectorError, require_range
from inspector.jobs import Job
from inspector.models.model import LanguageModel
from inspector.models.prediction import predict
from inspector.text.prompts import Answer, Prompt
from inspector.tracing.logit_lens import attention_weights
from inspector.tracing.patching.accumulate import EffectAccumulator, restore_all
from inspector.tracing.patching.setup import LOGIT_DIFFERENCE, Patch, Setup, set_up, with_second_draw
from inspector.tracing.results import KINDS, PATHS, Floats, Heads, Logits, Severed, Trace, default_window, window_layers
from inspector.tracing.settings import TraceSettings


def trace(
    model: LanguageModel, prompt: Prompt, answer: Answer | None = None, settings: TraceSettings | None = None
) -> Job[Trace]:
    """Trace `answer`, by default the likeliest next token."""
    settings = settings or TraceSettings()
    layers = model.info.layers
    _ = prompt.subject_span, model.family  # each refuses what cannot be traced, before any work
    predictions = predict(model, prompt)
    setup = set_up(model, prompt, answer or predictions[0].answer, settings)
    prompt = setup.prompt
    window = settings.window or default_window(layers)
    start = prompt.subject_span[0]
    traced = [token for token in range(start, len(prompt.ids)) if setup.corrupted_token(token) is not None]
    patches = [
        Patch(kind, token + setup.fact.shift, window_layers(layer, 1 if kind == "hidden" else window, layers))
        for kind in KINDS
        for token in traced
        for layer in range(layers)
    ]

    def as_grids(values: Floats, before_subject: float = 0) -> Floats:
        """From [patch] to [kind, token, layer]. Cells before the subject equal the corrupted run, and are not run."""
        grids = np.full((len(KINDS), len(prompt.ids), layers), np.nan)
        grids[:, :start] = before_subject
        grids[:, traced] = values.reshape(len(KINDS), len(traced), layers)
        return grids

    def so_far(accumulator: EffectAccumulator) -> Trace:
        effect, error = accumulator.effects()
        errors = as_grids(error, before_subject=0 if len(setup.noise) > 1 else np.nan)
        grids = map(accumulator.grid, as_grids(effect), errors)
        logits = Logits(
            float(accumulator.clean[LOGIT_DIFFERENCE]),
            float(accumulator.corrupted[LOGIT_DIFFERENCE]),
            dict(zip(KINDS, as_grids(accumulator.effects(LOGIT_DIFFERENCE)[0]), strict=True)),
        )
        return Trace(
            prompt,
            setup.answer,
            *accumulator.probabilities,
            grids=dict(zip(KINDS, grids, strict=True)),
            samples_done=accumulator.samples_done,
            samples=len(setup.noise),
            window=window,
            noise=setup.deviation,
            seed=settings.seed,
            predictions=predictions,
            model=model.info.identity,
            swap=setup.swap,
            logits=logits if setup.swap else None,
        )

    return (yield from restore_all(model, setup, patches, so_far))


def _at_token(
    model: LanguageModel, prompt: Prompt, answer: Answer | None, settings: TraceSettings | None, token: int
) -> tuple[Setup, int, int]:
    """The set-up, and where one of `prompt`'s tokens is in its clean and its corrupted prompt."""
    require_range("The token", token, -len(prompt.ids), len(prompt.ids) - 1)
    token %= len(prompt.ids)
    setup = set_up(model, prompt, answer, settings or TraceSettings())
    token += len(setup.prompt.ids) - len(prompt.ids)  # a swap can add a start token
    if token < setup.prompt.subject_span[0]:
        return setup, token, token
    corrupted_token = setup.corrupted_token(token)
    if corrupted_token is None:
        raise InspectorError("The swapped subject is shorter, and has no token in this one's place.")
    return setup, token, corrupted_token


def severed(
    model: LanguageModel,
    prompt: Prompt,
    answer: Answer | None = None,
    settings: TraceSettings | None = None,
    token: int | None = None,
    paths: Sequence[str] = PATHS,
) -> Job[Severed]:
    """Restore one token's hidden state, by default the subject's last, while its MLPs or attention stay corrupted."""
    settings = settings or TraceSettings()
    if token is None:
        token = prompt.subject_span[1] - 1
    setup, token, corrupted_token = _at_token(model, prompt, answer, settings, token)
    setup = with_second_draw(model, setup, settings.seed)
    intact = [Patch("hidden", corrupted_token, range(layer, layer + 1)) for layer in range(model.info.layers)]
    intact.append(Patch("hidden", corrupted_token, range(0)))  # restores nothing: each path's own baseline
    patches = [replace(patch, frozen=None if path == "intact" else path) for path in paths for patch in intact]

    def so_far(accumulator: EffectAccumulator) -> Severed:
        effects, errors = (values.reshape(len(paths), -1) for values in accumulator.effects())  # [path, layer + 1]
        whole = map(accumulator.grid, effects[:, :-1], errors[:, :-1])
        grids = (replace(grid, effect=grid.effect - base) for grid, base in zip(whole, effects[:, -1], strict=True))
        done = accumulator.samples_done == len(setup.noise)
        return Severed(
            setup.prompt, setup.answer, *accumulator.probabilities, token, dict(zip(paths, grids, strict=True)), done
        )

    return (yield from restore_all(model, setup, patches, so_far))


def heads(
    model: LanguageModel, prompt: Prompt, answer: Answer | None, settings: TraceSettings | None, token: int, layer: int
) -> Job[Heads]:
    """Restore each attention head of one layer alone at one token, and see where it looks in the clean run."""
    require_range("The layer", layer, 0, model.info.layers - 1)
    setup, token, corrupted_token = _at_token(model, prompt, answer, settings, token)
    looks = attention_weights(model, setup.prompt, layer)[:, token]  # [head, token looked at]
    patches = [Patch("attention", corrupted_token, range(layer, layer + 1), head=head) for head in range(len(looks))]

    def so_far(accumulator: EffectAccumulator) -> Heads:
        effects = accumulator.grid(*accumulator.effects())
        return Heads(setup.prompt, setup.answer, *accumulator.probabilities, token, layer, effects, looks)

    return (yield from restore_all(model, setup, patches, so_far))
