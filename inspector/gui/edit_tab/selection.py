"""What the Edit tab's views share: the selected edit, its report card, and how all edits stand."""

from dataclasses import replace
from operator import methodcaller

from PySide6.QtCore import QObject, Signal

from inspector.editing.edit import Edit
from inspector.editing.evaluation.report_card_results import Card, EditStatus
from inspector.facts.fact import Fact, Probe, stated
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask


def same_fact(one: Fact, other: Fact) -> bool:
    """Whatever their targets."""
    return (one.prompt, one.subject) == (other.prompt, other.subject)


class Reports(QObject):
    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self.selected: Edit | None = None
        self.card: Card | None = None  # of the selected edit in the present stack only
        self.standings: dict[str, EditStatus] = {}  # by digest
        self.problem = ""
        self._edits: tuple[Edit, ...] = ()
        session.state_changed.connect(self._follow_stack)

    @property
    def fact(self) -> Fact | None:
        """The prompt bar's, without a target, and with the probes that it was given, if any."""
        reading = self._session.reading
        if reading is None or reading.prompt.subject_chars is None:
            return None
        return self.completed(stated(reading.prompt, ""))

    @property
    def _drafts(self) -> tuple[Fact, ...]:
        """Facts whose probes the user changed, newest first."""
        return self._session.form.state.edit.probed_facts

    def completed(self, fact: Fact) -> Fact:
        given = [
            *self._drafts,
            *(each for edit in reversed(self._edits) for each in edit.facts if each.probes is not None),
        ]
        known = next((each for each in given if same_fact(each, fact)), fact)
        return replace(fact, true=known.true, probes=known.probes)

    def set_probes(self, fact: Fact, true: str, probes: tuple[Probe, ...] | None) -> None:
        """They go to the edits of this fact too, and so into their files."""
        others = (draft for draft in self._drafts if not same_fact(draft, fact))
        self._session.form.set("edit.probed_facts", (replace(fact, true=true, probes=probes), *others))
        for edit in self._edits:
            if any(same_fact(each, fact) for each in edit.facts):
                facts = tuple(
                    replace(each, true=true, probes=probes) if same_fact(each, fact) else each for each in edit.facts
                )
                self._session.command(methodcaller("amend", edit.digest, facts=facts))

    def select(self, edit: Edit | None) -> None:
        self.selected, self.card, self.problem = edit, None, ""
        runner, recheck = self._session.runner, not self.standings
        runner.discard(Lane.CARD)
        if edit:
            runner.submit(
                WorkerTask(
                    Lane.CARD,
                    lambda backend: backend.report(edit.digest, recheck),
                    "Writing the report card",
                    on_done=self._take,
                    on_partial=self._take,
                    on_error=self._fail,
                    on_cancelled=lambda: self._fail("The report card was cancelled."),
                )
            )
        self.changed.emit()

    def _follow_stack(self) -> None:
        before, self._edits = self._edits, self._session.state.edits
        if self._edits == before:
            return
        self.standings, known = {}, {edit.digest for edit in before}
        new = [edit for edit in self._edits if edit.digest not in known]
        saved = self._session.form.state.digests  # these only come back, and are older than the drafts
        brought = [fact for edit in new if edit.digest not in saved for fact in edit.facts if fact.probes is not None]
        drafts = tuple(draft for draft in self._drafts if not any(same_fact(draft, fact) for fact in brought))
        self._session.form.set("edit.probed_facts", drafts)
        kept = [edit for edit in self._edits if self.selected and edit.digest == self.selected.digest]
        self.select(next(reversed(new or kept or self._edits), None))

    def _take(self, result: Card | tuple[EditStatus, ...]) -> None:
        if isinstance(result, Card):
            self.card = result
        else:
            self.standings = {standing.digest: standing for standing in result}
        self.changed.emit()

    def _fail(self, problem: str) -> None:
        self.problem = problem
        self.changed.emit()
