"""Each feature as it is used from Python, the command line and the window."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from inspector import TaskSpec, requests

SHORT = "Ada Lovelace was born in the city of"
SHORT_SUBJECT = "Ada Lovelace"
TARGET = "Madrid"
LONG = "According to the guidebook that we bought at the station, the Brandenburg Gate still stands in the middle of"
LONG_SUBJECT = "the Brandenburg Gate"
TRAINING_STEPS = 20


class Feature(NamedTuple):
    name: str
    python: Callable | None  # of an `Inspector`
    command: Sequence[object] | None
    window: Callable | None  # of the window: a generator, which yields to let it settle, and then starts the job
    lane: str  # in which the window runs the job
    once: bool = False  # whether its result is cached, so that only a cold cache can time it


def _fill(window, page, prompt=SHORT, subject=SHORT_SUBJECT):
    window.show_page(window.workspace_tab)
    window.session.put(prompt, (prompt.index(subject), prompt.index(subject) + len(subject)))
    yield
    window.show_page(page)


def _type(window):
    yield from _fill(window, window.workspace_tab)
    window.prompt_bar.text.textEdited.emit(LONG)


def _trace(name, prompt, subject, **settings):
    def python(lm):
        lm.traced = lm.trace(prompt, subject, **settings)  # for the closer looks that follow

    def window(window):
        window.trace_tab.settings.swap.setText(settings.get("swap", ""))
        window.trace_tab.settings.changed.emit()
        yield from _fill(window, window.trace_tab.main, prompt, subject)

    command = "trace", prompt, "--subject", subject, *(f"--{key}={value}" for key, value in settings.items())
    return Feature(name, python, command, window, "TRACE")


def _detail(name, python, page):
    """The command line makes these only together with the grids."""
    return Feature(name, python, None, lambda window: _fill(window, getattr(window.trace_tab, page)), "DETAIL")


def _undo_all(window):
    window.show_page(window.workspace_tab)
    for edit in window.session.state.edits:
        window.session.command(requests.RemoveEditRequest(digest=edit.digest))
    window.edit_tab.target.setText(TARGET)


def _edit(name, method, once=False):
    def python(lm):
        lm.stack.arrange((), afresh=True)
        lm.edit(SHORT, TARGET, SHORT_SUBJECT, method=method, keep_harmful=True)

    def window(window):
        _undo_all(window)
        tab = window.edit_tab
        yield from _fill(window, tab.generations)
        yield
        tab.settings.keep_harmful.setChecked(True)
        tab.method.setCurrentIndex(tab.method.findData(method))
        tab.method.activated.emit(0)
        tab.apply.click()

    command = "edit", SHORT, "--subject", SHORT_SUBJECT, "--target", TARGET, "--method", method
    return Feature(name, python, (*command, "--keep-harmful", "--no-card", "--save", "edits"), window, "EDIT", once)


def _generate(tokens):
    def window(window):
        yield from _fill(window, window.edit_tab.generations)
        yield
        window.edit_tab.generations.length.setValue(tokens)

    return Feature(f"Before and after, {tokens} tokens", lambda lm: lm.compare(SHORT, tokens), None, window, "COMPARE")


def _train(method):
    def window(window):
        page = window.edit_tab.training
        window.show_page(page)
        page.offer(method)
        yield
        page.run.click()

    command = "train", method, "--steps", TRAINING_STEPS
    name = f"Training {method.upper()}, {TRAINING_STEPS} steps"
    return Feature(name, lambda lm: lm.train(method, steps=TRAINING_STEPS), command, window, "TRAINING")


def _bench(name, task, path, **options):
    def python(lm):
        lm.stack.arrange((), afresh=True)
        lm.bench(task, path, **options)

    def window(window):
        _undo_all(window)
        window.show_page(window.bench_tab)
        yield
        window.bench_tab.score([TaskSpec(task, (str(path),), **options)])

    command = "bench", task, "--data", path, *(f"--{key}={value}" for key, value in options.items())
    return Feature(name, python, command, window, "BENCHMARK")


def _file(name, python, command, request):
    def window(window):
        yield
        window.session.command(request)

    return Feature(name, python, command, window, "COMMAND")


def _page(find_page, window, before=lambda page: None):
    _undo_all(window)
    page = find_page(window)
    yield from _fill(window, page)
    before(page)
    yield
    page.run.click()


def features(data):
    fact = SHORT, TARGET, SHORT_SUBJECT
    return [
        Feature("Typing a prompt", lambda lm: lm.predict(LONG), None, _type, "PROMPT"),
        _trace("Trace, swapped subject", SHORT, SHORT_SUBJECT, swap="Isaac Newton"),
        _trace("Trace, long prompt", LONG, LONG_SUBJECT),
        _trace("Trace, short prompt", SHORT, SHORT_SUBJECT),
        _detail("Severed paths", lambda lm: lm.severed(lm.traced), "severed"),
        _detail("Logit lens", lambda lm: lm.lens(lm.traced), "lens"),
        _detail("Heads", lambda lm: (lm.heads(lm.traced, token=-1, layer=0), lm.lens(lm.traced)), "inside"),
        Feature(
            "Average of 3 facts",
            lambda lm: lm.trace_average(count=3),
            ("trace-average", "--count", 3),
            partial(_page, lambda window: window.trace_tab.average, before=lambda page: page.count.setValue(3)),
            "AVERAGE",
            once=True,
        ),
        _edit("First edit, with statistics", "rome", once=True),
        _edit("First MEMIT, with statistics", "memit", once=True),
        *map(_train, ("mend", "ke")),
        *(_edit(method.upper(), method) for method in ("memit", "ft", "ft+l", "kn", "ke", "mend", "rome")),
        *map(_generate, (20, 200)),
        _file(
            "Saving edits",
            lambda lm: lm.save_edits("edits", replace=True),
            None,
            requests.SaveEditsRequest(path="edits", replace=True),
        ),
        _file("Opening edits", lambda lm: lm.load_edits("edits"), None, requests.LoadEditsRequest(path="edits")),
        _file(
            "Exporting the model",
            lambda lm: lm.export("model"),
            ("export", "model", "--edits", "edits"),
            requests.ExportRequest(folder="model"),
        ),
        Feature(
            "Comparing all editors",
            lambda lm: lm.compare_editors(lm.fact(*fact)),
            ("editors", SHORT, "--subject", SHORT_SUBJECT, "--target", TARGET),
            partial(_page, lambda window: window.edit_tab.comparison),
            "EDITOR_COMPARISON",
        ),
        _bench("100 sentences", "perplexity", data / "ntrex/newstest2019-ref.deu.txt", sample=100),
        _bench("4 windows of WikiText", "wikitext", data / "wikitext2_raw", sample=4),
        _bench("100 questions", "hellaswag", data / "hellaswag/hellaswag_val_sample_1000.jsonl", sample=100),
        _bench("30 questions, 5-shot", "mmlu", data / "mmlu/test/astronomy_test.csv", sample=30, shots=5),
        _bench("300 minimal pairs", "blimp", data / "blimp", sample=300),
        _bench("4 CounterFact records", "counterfact", data / "counterfact_flat", sample=4),
    ]
