"""The window's pages as a lesson's steps use them: what each is given to do, and the figures that it then shows."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from inspector.benchmarks.runs import Run
from inspector.editing.edit import Edit
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane
from inspector.gui.shell.tabs import MainTabs
from inspector.gui.widgets.result_page import ResultPage
from inspector.lessons import claims
from inspector.lessons.lesson import Step


class LessonPages:
    def __init__(self, session: Session, tabs: MainTabs) -> None:
        self._session = session
        self._tabs = tabs
        self._result_pages: dict[str, tuple[ResultPage, Callable[[Any], claims.Figures]]] = {
            "grids": (tabs.trace.main, claims.of_trace),
            "severed": (tabs.trace.severed, claims.of_severed),
            "lens": (tabs.trace.lens, claims.of_lens),
            "compare": (tabs.trace.compare, claims.of_difference),
            "editors": (tabs.edit.comparison, claims.of_editor_comparison),
        }

    def show(self, step: Step) -> None:
        """The user's other benchmark results are hidden until `release`."""
        self._tabs.bench.stored.show_only(lambda run: self._belongs_to(step, run))
        self._tabs.show_page(self._page(step))

    def release(self) -> None:
        self._tabs.bench.stored.show_only(None)

    def edits_for(self, step: Step) -> list[Edit]:
        """The step's edit, if an earlier step has made it."""
        wanted = step.edit, step.prompt, step.target.strip()
        for edit in reversed(self._session.state.edits):
            fact = edit.facts[0]
            if (edit.method, fact.prompt, fact.target.strip()) == wanted:
                return [edit]
        return []

    def start_jobs(self, step: Step) -> None:
        """Those that do not start by themselves when their page is shown."""
        if step.edit and not self.edits_for(step):
            self._tabs.edit.apply_fact(step.fact, step.edit)
        if step.show == "editors":
            self._tabs.edit.comparison.compare(step.fact, step.editors)
        if step.show == "benchmark":
            self._tabs.bench.score(step.selections)

    def figures(self, step: Step) -> claims.Figures:
        """None until its page is complete, and only of the step's own prompt: the user may have typed another."""
        if step.show == "benchmark":
            stored = self._tabs.bench.stored.results.values()
            results = [result for result in stored if not result.partial and self._belongs_to(step, result.run)]
            return claims.of_results(results) if len(results) == len(step.selections) else {}
        is_busy = self._session.runner.is_busy(Lane.PROMPT, Lane.COMPARE, Lane.CARD, Lane.EDITOR_COMPARISON)
        if is_busy or self._session.text != step.prompt:
            return {}
        if step.show == "generations":
            card = self._tabs.edit.reports.card
            comparisons = self._tabs.edit.generations.comparisons
            return claims.of_card(card, comparisons) if card and comparisons else {}
        page, measure = self._result_pages[step.show]
        return measure(page.result) if page.entry else {}

    def _page(self, step: Step) -> QWidget:
        match step.show:
            case "generations":
                return self._tabs.edit.generations
            case "benchmark":
                return self._tabs.bench.chart
        return self._result_pages[step.show][0]

    def _belongs_to(self, step: Step, run: Run) -> bool:
        weights = self._session.weights
        has_weights = (run.contestant.identity, run.contestant.edit_digests) == (weights.identity, weights.edits)
        return has_weights and run.selection in step.selections
