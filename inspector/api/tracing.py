"""The API's methods that trace."""

from typing import Any

from inspector.api.base import RequestRunner
from inspector.engine.requests.tracing import (
    AboutAnswer,
    HeadsRequest,
    LensRequest,
    SeveredRequest,
    TraceAverageRequest,
    TraceEditsRequest,
    TraceRequest,
)
from inspector.errors import InspectorError
from inspector.facts.readers import Facts, facts_field
from inspector.text.prompts import Answer
from inspector.tracing.average_results import Average
from inspector.tracing.results import Heads, Lens, Severed, Trace
from inspector.tracing.roles import TraceDifference
from inspector.tracing.settings import TraceSettings


class Tracing(RequestRunner):
    def trace(
        self,
        prompt: str,
        subject: str | None = None,
        answer: str | Answer | None = None,
        *,
        occurrence: int | None = None,
        samples: int = TraceSettings.samples,
        window: int | None = TraceSettings.window,
        noise: float | None = TraceSettings.noise,
        seed: int = TraceSettings.seed,
        swap: str | None = None,
        foil: str | None = None,
    ) -> Trace:
        """Corrupt the subject, and find which states bring the answer back when they are restored.

        Args:
            prompt: The start of a sentence.
            subject: The words that the fact is about. By default a guess.
            answer: Text, or an `Answer` for exact tokens. By default the likeliest next token.
            occurrence: Which occurrence of the subject is meant, counted from 1.
            samples: How many draws of noise each cell is the mean of.
            window: How many layers of MLP or attention are restored together. By default it scales with depth.
            noise: Its standard deviation. By default three times the embeddings'.
            seed: Of the noise.
            swap: Another subject to corrupt with, instead of noise.
            foil: With `swap`, the answer to take the logit difference against. By default the model's own.
        """
        settings = TraceSettings(samples, window, noise, seed, swap, foil)
        request = TraceRequest(prompt=prompt, subject=subject, occurrence=occurrence, answer=answer, settings=settings)
        return self.run(request)

    def severed(self, traced: Trace, *, token: int | None = None) -> Severed:
        """One token's effect by layer, with its attention or its MLPs frozen in their corrupted state.

        Args:
            traced: The trace whose prompt, settings and weights are used.
            token: From 0, or from the end if negative. By default the subject's last.
        """
        return self._look_closer(SeveredRequest, traced, token=token)

    def heads(self, traced: Trace, *, token: int, layer: int) -> Heads:
        """Each attention head's effect at one cell of a trace, and where it looks.

        Args:
            traced: The trace whose prompt, settings and weights are used.
            token: From 0, or from the end if negative.
            layer: From 0.
        """
        return self._look_closer(HeadsRequest, traced, token=token, layer=layer)

    def lens(self, traced: Trace) -> Lens:
        """What every state, MLP and attention of the clean run says through the logit lens.

        Args:
            traced: The trace whose prompt, answer and weights are used.
        """
        return self._look_closer(LensRequest, traced)

    def trace_edits(
        self,
        prompt: str,
        subject: str | None = None,
        answer: str | Answer | None = None,
        *,
        new: bool = False,
        occurrence: int | None = None,
        samples: int = TraceSettings.samples,
        window: int | None = TraceSettings.window,
        noise: float | None = TraceSettings.noise,
        seed: int = TraceSettings.seed,
        swap: str | None = None,
        foil: str | None = None,
    ) -> TraceDifference:
        """Trace the original and the edited weights, with the same tokens and noise.

        Args:
            answer: By default the old answer.
            new: Take the edit's new answer as that default.
            prompt, subject, occurrence, samples, window, noise, seed, swap, foil: As for `trace`.
        """
        settings = TraceSettings(samples, window, noise, seed, swap, foil)
        return self.run(
            TraceEditsRequest(
                prompt=prompt, subject=subject, occurrence=occurrence, answer=answer, settings=settings, new=new
            )
        )

    def trace_average(
        self,
        facts: Facts | None = None,
        *,
        limit: int | None = None,
        count: int | None = None,
        samples: int = TraceSettings.samples,
        window: int | None = TraceSettings.window,
        noise: float | None = TraceSettings.noise,
        seed: int = TraceSettings.seed,
    ) -> Average:
        """The mean trace by token role, over the facts that the model knows. An interrupted one goes on.

        Args:
            facts: A file, a folder, or a list of `Fact`s whose targets are true. By default the starter pack.
            limit: Look at only this many of the first facts.
            count: Stop after this many known ones.
            samples, window, noise, seed: As for `trace`.
        """
        settings = TraceSettings(samples, window, noise, seed)
        return self.run(TraceAverageRequest(facts=facts_field(facts), limit=limit, count=count, settings=settings))

    def _look_closer[R](self, request: type[AboutAnswer[R]], traced: Trace, **more: Any) -> R:
        if not isinstance(traced, Trace) or traced.model != self.info.identity:
            raise InspectorError("Give a trace of this model, as `trace` returns it.")
        return self.run(request.about(traced, **more))
