"""Feeds heads to the engine, and publishes between its steps."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from archive.ledger import Ledger
from archive.records import Attempt, Failure
from archive.search import Search
from dgm.engine.jobs import Child, Proposal
from dgm.errors import RunError
from dgm.problems.problem import Problem
from dgm.swarm.clone import Clone
from dgm.swarm.git import GitError
from dgm.swarm.intake import Intake
from dgm.swarm.journal import Head, Journal, Step, commit_in
from dgm.swarm.pages import outcome
from dgm.swarm.publisher import Publisher

PUBLISH_EVERY = 30.0
"""Seconds that results may wait while the queue is long. A new best never waits."""
RETRY_AFTER = 10.0

log = logging.getLogger("dgm")


class Outage(RunError):
    """A host cannot be asked just now."""


class Channel(Protocol):
    """A way in which proposals arrive."""

    def heads(self) -> Iterable[Head]:
        """All that are on offer now. Origin's branches have just been listed."""

    def answer(self, head: Head, step: Step, attempt: Attempt, search: Search) -> None:
        """Tell the proposer, from `step` on, and note each step in the journal."""


@dataclass(frozen=True)
class Branches:
    """Proposals as branches of origin. Their answer is in the pages."""

    clone: Clone
    journal: Journal

    def heads(self) -> Iterable[Head]:
        branches, layout = self.clone.branches, self.clone.layout
        return [Head(commit, name) for name, commit in branches.items() if layout.is_proposal(name)]

    def answer(self, head: Head, step: Step, attempt: Attempt, search: Search) -> None:
        if not head.request:
            self.journal.advance(head, Step.DONE)


class Evaluator:
    """The engine's inbox. With no `interval` it looks once, and with no `channel` not at all."""

    def __init__(
        self,
        problem: Problem,
        ledger: Ledger,
        clone: Clone,
        journal: Journal,
        channel: Channel | None,
        interval: float | None,
    ) -> None:
        self._settings, self._clone, self._journal = problem.settings, clone, journal
        self._channel, self._interval = channel, interval
        sources = {a.id: a.mutator for a, _ in ledger.entries()}
        self._logged = len(sources)
        sources |= {mutation.attempt: mutation.mutator for mutation in ledger.pending()}
        self._judged = {commit_in(source): id_ for id_, source in sources.items()}
        self._intake = Intake(clone, ledger, problem.scope, self._judged)
        self._publisher = Publisher(clone, journal, ledger, problem.settings)
        self._ready: dict[str, Head] = {}
        self._withdrawn: set[str] = set()
        self._unfetched: set[str] = set()
        self._next_look = self._next_publish = 0.0
        self._published: tuple[int, int] | None = None
        self._paused: dict[object, float] = {}
        self._search: Search | None = None

    @property
    def exhausted(self) -> bool:
        return self._interval is None and not self._ready

    def take(self, search: Search) -> Proposal | None:
        if not self._ready:
            return None
        head = self._ready.pop(next(iter(self._ready)))
        if head.commit in self._withdrawn:
            failure = Failure("merge", "was withdrawn before it could be fetched")
            proposal = Proposal(search.archive.best.id, Child(failure), head.source)
        else:
            proposal = self._intake.proposal(head, search)
        self._judged[head.commit] = len(self._judged)
        return proposal

    def tend(self, search: Search, elapsed: float) -> None:
        """The engine's watcher."""
        self._search = search
        if not search.lineage.records:
            return
        self._log(search)
        if self._channel:
            self._patiently(self._collect, self._channel)
            self._patiently(self._answer, self._channel, search)
        if self._should_publish(search):
            self._patiently(self._publish, search)

    def finish(self) -> None:
        """Publish what is left. Now a failure is the run's, since there is no later try."""
        assert self._search, "the engine calls its watcher before it stops"
        if self._published != _progress(self._search):
            self._publish(self._search)
        if self._unfetched:
            raise RunError(f"origin would not give the proposal {min(self._unfetched)}")

    def _patiently(self, step: Callable[..., None], *arguments: object) -> None:
        """Scoring goes on while origin or its host is away."""
        if time.monotonic() < self._paused.get(step, 0.0):
            return
        try:
            step(*arguments)
        except (GitError, Outage) as error:
            if self._interval is None and step == self._collect:
                raise
            log.warning("%s. It will be tried again.", str(error).rstrip("."))
            self._paused[step] = time.monotonic() + min(RETRY_AFTER, self._interval or math.inf)

    def _collect(self, channel: Channel) -> None:
        """Queue what is on offer when it is time to look, and fetch what is queued."""
        if is_time := time.monotonic() >= self._next_look:
            self._look()
            self._journal.add(channel.heads())
            self._next_look = time.monotonic() + (self._interval or math.inf)
        new = {
            head.commit: head
            for head in self._journal.queue()
            if head.commit not in self._judged and head.commit not in self._ready
        }
        if not new or (not is_time and new.keys() <= self._unfetched):
            return
        here = self._clone.fetch(new)
        self._look()  # A proposal may start from a commit of the base branch that is new to us.
        if missing := new.keys() - here:
            self._withdrawn |= missing - {head.commit for head in channel.heads()}
        self._unfetched = missing - self._withdrawn
        self._ready |= {id_: head for id_, head in new.items() if id_ not in self._unfetched}

    def _look(self) -> None:
        """If someone else has moved a branch of ours, it is published again."""
        before = self._clone.published()
        self._clone.look()
        if self._clone.published() != before:
            self._published = None

    def _answer(self, channel: Channel, search: Search) -> None:
        for head, step in self._journal.queue().items():
            if attempt := search.lineage.attempts.get(self._judged.get(head.commit, -1)):
                channel.answer(head, step, attempt, search)

    def _should_publish(self, search: Search) -> bool:
        best, attempts = progress = _progress(search)
        if self._published is None or self._published[0] != best:
            return True
        is_idle = not self._ready and attempts == len(self._judged)
        return self._published != progress and (is_idle or time.monotonic() >= self._next_publish)

    def _publish(self, search: Search) -> None:
        self._publisher.publish(search)
        self._published, self._next_publish = _progress(search), time.monotonic() + PUBLISH_EVERY

    def _log(self, search: Search) -> None:
        lineage = search.lineage
        fresh = islice(reversed(lineage.attempts.values()), len(lineage.attempts) - self._logged)
        for attempt in reversed(list(fresh)):
            name = attempt.mutator.rpartition("@")[0] or "baseline"
            best = ", the new best" * (0 < attempt.id == lineage.best.id)
            log.info("%d  %s: %s%s", attempt.id, name, outcome(attempt, self._settings), best)
        self._logged = len(lineage.attempts)


def _progress(search: Search) -> tuple[int, int]:
    return search.lineage.best.id, len(search.lineage.attempts)
