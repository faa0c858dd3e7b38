"""The prompts that an edit is trained on, and the partial pass over them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from torch import Tensor

from inspector.editing.methods.locate_edit.keys import Row
from inspector.editing.methods.locate_edit.rerun import Recording, Rerun
from inspector.editing.methods.locate_edit.sampled_text import sampled_text
from inspector.errors import InspectorError
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Steps
from inspector.models import unembedding
from inspector.models.likelihood import Completion, read_nodes
from inspector.models.model import LanguageModel, per_model
from inspector.models.packed.prefix_tree import padded, prefix_tree
from inspector.text.prompts import Answer, Prompt
from inspector.text.subjects import Span, tidy
from inspector.text.tokenizer import BROKEN, Tokenizer

# These define the contexts. How many of them are used is a setting of the editor.
PREFIX_LENGTHS = (5, 10) * 5  # in tokens, as in the ROME authors' code. The last two are for the auxiliary prompts
ASSOCIATION = " is associated with"  # a relation that is true of any fact


@per_model
def _known_prefixes(model: LanguageModel) -> list[str]:
    return []


def prefixes(model: LanguageModel) -> Steps[list[str]]:
    """A few words each, which the model wrote. Call it with the original weights live."""
    if not (known := _known_prefixes(model)):
        rows = yield from sampled_text(model, len(PREFIX_LENGTHS), max(PREFIX_LENGTHS))
        for row, length in zip(rows.tolist(), PREFIX_LENGTHS, strict=True):
            text = model.tokenizer.decode([token for token in row[:length] if token not in model.end_ids])
            words = text.replace(BROKEN, "").split()
            known.append(tidy(" ".join(words)).rstrip(".") or "So")
        del known[len(PREFIX_LENGTHS) :]  # another job may have filled it in the meantime
    return list(known)


def behind(tokenizer: Tokenizer, leads: Iterable[str], text: str, subject: Span) -> list[Prompt]:
    prompts = []
    for lead in leads:
        with suppress(InspectorError):  # a prompt at the length limit goes without
            prompts.append(tokenizer.prompt(lead + text, (len(lead) + subject[0], len(lead) + subject[1])))
    return prompts


def _after_sentences(tokenizer: Tokenizer, prompt: Prompt, words: Sequence[str]) -> list[Prompt]:
    assert prompt.subject_chars is not None
    return behind(tokenizer, (f"{prefix}. " for prefix in words), prompt.text, prompt.subject_chars)


def _fitting(tokenizer: Tokenizer, prompts: Iterable[Prompt], target: Answer) -> list[Prompt]:
    return [prompt for prompt in prompts if len(prompt.ids) + len(target.ids) <= tokenizer.context]


def training_prompts(tokenizer: Tokenizer, fact: TokenizedFact, words: Sequence[str]) -> list[Prompt]:
    """The prompt itself, then the prompt behind each of `words`."""
    return _fitting(tokenizer, [fact.prompt, *_after_sentences(tokenizer, fact.prompt, words)], fact.target)


def auxiliary_prompts(tokenizer: Tokenizer, fact: TokenizedFact, words: Sequence[str]) -> list[Prompt]:
    """One wording that fits any fact, and the prompt once more, for a weakened edit. Neither if one is too long."""
    subject = fact.prompt.subject
    loose = behind(tokenizer, [f"{words[-2]}. "], subject + ASSOCIATION, (0, len(subject)))
    prompts = _fitting(tokenizer, [*loose, *_after_sentences(tokenizer, fact.prompt, words[-1:])], fact.target)
    return prompts if len(prompts) == 2 else []


def subject_rows(tokenizer: Tokenizer, prompt: Prompt, words: Sequence[str], count: int) -> list[Row]:
    """Tokens up to the subject's last: in the prompt behind `count` of `words`, and then without the prompt."""
    in_prompt = [prompt, *_after_sentences(tokenizer, prompt, words[:count])]
    opening_a_sentence = [f"{prefix}. " for prefix in words[: count // 2]]
    inside_a_sentence = [f"{prefix} " for prefix in words[: count + 1]]
    leads = ["", *opening_a_sentence, *inside_a_sentence]
    alone = behind(tokenizer, leads, prompt.subject, (0, len(prompt.subject)))
    return [context.ids[: context.subject_span[1]] for context in (*in_prompt, *alone)]


def _subject_alone(tokenizer: Tokenizer, prompt: Prompt) -> Prompt:
    """The paper reads "{subject} is a" at the subject's last token, where the words after it play no part."""
    opening = replace(prompt.format, start_token=False, suffix="")
    return tokenizer.using(opening).prompt(prompt.subject, (0, len(prompt.subject)))


class Contexts:
    """Runs the contexts again and again with one projection's output changed.

    Only the layers from `layer` up are run, and only the tokens from the subject's last one on: an update barely
    touches the others, which are recorded once. The first prompt, the user's own, is run whole and so is exact.
    """

    def __init__(
        self,
        model: LanguageModel,
        layer: int,
        prompts: Sequence[Prompt],
        target: Answer,
        auxiliary: Sequence[Prompt] = (),
    ) -> None:
        self.model = model
        self.layer = layer
        self.trained = len(prompts)  # the contexts before the auxiliary ones
        prompts = [*prompts, *auxiliary]
        essence = _subject_alone(model.tokenizer, prompts[0])
        completions = [Completion(prompt.ids, target.ids) for prompt in prompts]
        tree = prefix_tree(padded([*(completion.inputs for completion in completions), essence.ids]))
        self._recording = Recording(model, tree, layer)
        last_subject = np.array([prompt.subject_span[1] - 1 for prompt in (*prompts, essence)])  # [row]
        rows = np.arange(len(last_subject))
        self._subject_nodes = tree.node[rows, last_subject]
        read = np.append(read_nodes(tree, completions), self._subject_nodes[-1])
        self._rerun = Rerun(self._recording, rows, np.append(0, last_subject[1:]), read)

        # The weakened prompt is the last row but for the subject alone.
        weakened = tree.node[-2, last_subject[-2] :] if auxiliary else np.empty(0)
        self.at_subject = model.tensor(np.isin(self._rerun.nodes, self._subject_nodes)).float()  # [slot]
        self.in_weakened = model.tensor(np.isin(self._rerun.nodes, weakened)).float()  # [slot]
        self._targets = model.tensor([target.ids] * len(prompts))[:, :, None]  # [context, token, 1]

    def record(self) -> Steps[None]:
        """One whole pass, which sets `keys` and `states`: [context, width] at the subject's last token."""
        yield from self._recording.record()
        subjects = self.model.tensor(self._subject_nodes[:-1])  # [context]
        self.keys = self._recording.keys[subjects].float()
        self.states = self._recording.states[subjects].float()

    def run(self, change: Callable[[Tensor, Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The target's log-probabilities, [context, token], and the log-distribution after the subject alone."""
        log_p = unembedding.log_distribution(self.model, self._rerun.run(change))
        before_targets = log_p[:-1].unflatten(0, self._targets.shape[:2])  # [context, token, vocabulary]
        return before_targets.gather(2, self._targets)[:, :, 0], log_p[-1]
