"""Tasks that are usually trained on, put as zero-shot questions. The prompts follow lm-evaluation-harness's."""

from collections import defaultdict
from dataclasses import replace

from inspector.benchmarks.items import Item
from inspector.benchmarks.tasks import harness
from inspector.storage.tables import Row

NO_YES = ("no", "yes")


def _labelled(row: Row, number: int, context: str, choices: tuple[str, ...], *words: str) -> Item:
    """A label is the choice's number, or one of `words` in the choices' order."""
    name = next((name for name in ("label", "gold_label", "answer") if name in row.fields), "")
    label = row.text(name).strip().casefold().removesuffix(".0")
    if label == "-":  # the annotators did not agree
        raise harness.EmptyRow
    if label in ("-1", ""):
        raise row.error("it has no label. Use a validation split that holds its labels.")
    label = {"no": "false", "yes": "true"}.get(label, label)
    labels = range(len(choices)) if label.isdigit() else words or ("false", "true")
    return Item(str(number), context, choices, harness.answer(replace(row, fields={name: label}), name, labels))


def _premise_and_hypothesis(row: Row) -> tuple[str, ...]:
    return harness.cells(row, *(("premise", "hypothesis") if "premise" in row.fields else ("sentence1", "sentence2")))


def qqp(row: Row, number: int) -> Item:
    first, second = harness.cells(row, "question1", "question2")
    asked = "Question: Do both questions ask the same thing?\nAnswer:"
    context = f"Question 1: {first}\nQuestion 2: {second}\n{asked}"
    return _labelled(row, number, context, NO_YES, "not_duplicate", "duplicate")


def mrpc(row: Row, number: int) -> Item:
    first, second = harness.cells(row, "sentence1", "sentence2")
    asked = "Question: Do both sentences mean the same thing?\nAnswer:"
    context = f"Sentence 1: {first}\nSentence 2: {second}\n{asked}"
    return _labelled(row, number, context, NO_YES, "not_equivalent", "equivalent")


def mnli(row: Row, number: int) -> Item:
    premise, hypothesis = _premise_and_hypothesis(row)
    context = f"{premise}\nQuestion: {hypothesis.removesuffix('.')}. True, False or Neither?\nAnswer:"
    return _labelled(row, number, context, ("True", "Neither", "False"), "entailment", "neutral", "contradiction")


def rte(row: Row, number: int) -> Item:
    premise, hypothesis = _premise_and_hypothesis(row)
    context = f"{premise}\nQuestion: {hypothesis} True or False?\nAnswer:"
    return _labelled(row, number, context, ("True", "False"), "entailment", "not_entailment")


def boolq(row: Row, number: int) -> Item:
    passage, question = harness.cells(row, "passage", "question")
    return _labelled(row, number, f"{passage}\nQuestion: {question.removesuffix('?')}?\nAnswer:", NO_YES)


def multirc(row: Row, number: int) -> Item:
    paragraph, question, answer, _ = harness.cells(row, "paragraph", "question", "answer", "label")
    context = f"{paragraph}\nQuestion: {question}\nAnswer: {answer}\nIs the answer correct?"
    return _labelled(row, number, context, NO_YES)


def proofwriter(row: Row, number: int) -> Item:
    theory, question = harness.cells(row, "theory", "question")
    choices = ("True", "False", "Unknown")
    context = f"{theory}\nQuestion: {question} True, False or Unknown?\nAnswer:"
    group = f"depth {row.text('qdep')}" if row.text("qdep") else ""
    return Item(str(number), context, choices, harness.answer(row, "answer", choices), group)


def piqa(row: Row, number: int) -> Item:
    goal, *solutions = harness.cells(row, "goal", "sol1", "sol2")
    return _labelled(row, number, f"Question: {goal}\nAnswer:", tuple(solutions), "0", "1")


def babi(row: Row, number: int) -> Item:
    """Until `with_babi_choices`, the answer is the only choice."""
    passage, question, answer, task = harness.cells(row, "passage", "question", "answer", "task")
    return Item(str(number), f"{passage}\nQuestion: {question}\nAnswer:", (answer,), 0, f"task {task}")


def with_babi_choices(items: list[Item]) -> list[Item]:
    """bAbI names no wrong answers, so the choices are all the answers that occur in the same one of its tasks."""
    answers = defaultdict(set)
    for item in items:
        answers[item.group].add(item.choices[0])
    choices = {group: tuple(sorted(found)) for group, found in answers.items()}
    return [
        item._replace(choices=choices[item.group], answer=choices[item.group].index(item.choices[0]))
        for item in items
        if len(choices[item.group]) > 1
    ]
