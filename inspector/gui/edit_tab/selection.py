"""What the Edit tab's views share: the selected edit, its report card, and how all edits stand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from inspector.editing.edit import Edit
from inspector.editing.evaluation.report_card_results import Card, EditStatus
from inspector.engine.requests import Request
from inspector.engine.requests.editing import RecheckRequest, ReportCardRequest
from inspector.engine.requests.stack import AmendEditRequest
from inspector.facts.fact import Fact, Probe, stated
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask


def same_fact(one: Fact, other: Fact) -> bool:
    """Whatever their targets."""
    return (one.prompt, one.subject) == (other.prompt, other.subject)


def _probed_facts(edits: Iterable[Edit]) -> list[Fact]:
    return [fact for edit in edits for fact in edit.facts if fact.probes is not None]


class Reports(QObject):
    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self.selected: Edit | None = None
        self.card: Card | None = None  # of the selected edit in the present stack only
        self.statuses: dict[str, EditStatus] = {}  # by digest
        self.problem = ""
        self._edits: tuple[Edit, ...] = ()
        session.state_changed.connect(self._follow_stack)

    @property
    def fact(self) -> Fact | None:
        """The prompt bar's, without a target, and with the probes that it was given, if any."""
        analysis = self._session.analysis
        if analysis is None or analysis.prompt.subject_chars is None:
            return None
        return self.completed(stated(analysis.prompt, ""))

    @property
    def _drafts(self) -> tuple[Fact, ...]:
        """Facts whose probes the user changed, newest first."""
        return self._session.form.state.edit.probed_facts

    def completed(self, fact: Fact) -> Fact:
        """With the old answer and the probes that were last given for it."""
        given = [*self._drafts, *_probed_facts(reversed(self._edits))]
        known = next((other for other in given if same_fact(other, fact)), fact)
        return replace(fact, true=known.true, probes=known.probes)

    def set_probes(self, fact: Fact, true: str, probes: tuple[Probe, ...] | None) -> None:
        """They go to the edits of this fact too, and so into their files."""

        def amended(own: Fact) -> Fact:
            return replace(own, true=true, probes=probes) if same_fact(own, fact) else own

        others = (draft for draft in self._drafts if not same_fact(draft, fact))
        self._session.form.set("edit.probed_facts", (amended(fact), *others))
        for edit in self._edits:
            if any(same_fact(own, fact) for own in edit.facts):
                self._session.command(AmendEditRequest(digest=edit.digest, facts=tuple(map(amended, edit.facts))))

    def select(self, edit: Edit | None) -> None:
        self.selected = edit
        self.card = None
        self.problem = ""
        self._session.runner.discard(Lane.CARD)
        if edit and self.statuses:
            self._grade(edit)
        elif edit:
            self._submit(RecheckRequest(), "Rechecking", partial(self._take_statuses, edit))
        self.changed.emit()

    def _follow_stack(self) -> None:
        if self._session.state.edits == self._edits:
            return
        known = {edit.digest for edit in self._edits}
        self._edits = self._session.state.edits
        self.statuses = {}
        new = [edit for edit in self._edits if edit.digest not in known]
        self._drop_drafts_for(new)
        kept = [edit for edit in self._edits if self.selected and edit.digest == self.selected.digest]
        candidates = new or kept or self._edits
        self.select(candidates[-1] if candidates else None)

    def _drop_drafts_for(self, new: Sequence[Edit]) -> None:
        """The probes that a new edit brings are newer than any draft."""
        saved = self._session.form.state.digests  # these only come back, and are older than the drafts
        brought = _probed_facts(edit for edit in new if edit.digest not in saved)
        drafts = tuple(draft for draft in self._drafts if not any(same_fact(draft, fact) for fact in brought))
        self._session.form.set("edit.probed_facts", drafts)

    def _grade(self, edit: Edit) -> None:
        self._submit(ReportCardRequest(digest=edit.digest), "Writing the report card", self._take_card)

    def _submit[R](self, request: Request[R], title: str, take: Callable[[R], None]) -> None:
        task = WorkerTask(Lane.CARD, request, title, on_done=take, on_partial=take, on_error=self._fail)
        task.on_cancelled = lambda: self._fail("The report card was cancelled.")
        self._session.runner.submit(task)

    def _take_statuses(self, selected: Edit, statuses: tuple[EditStatus, ...]) -> None:
        self.statuses = {status.digest: status for status in statuses}
        self._grade(selected)
        self.changed.emit()

    def _take_card(self, card: Card) -> None:
        self.card = card
        self.changed.emit()

    def _fail(self, problem: str) -> None:
        self.problem = problem
        self.changed.emit()
