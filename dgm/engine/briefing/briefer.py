"""Puts a brief together, and decides what kind of change it asks for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress, islice, takewhile
from operator import attrgetter, itemgetter
from statistics import fmean

import numpy as np

from archive.designs import Designs
from archive.lineage import front
from archive.records import Attempt, Member, Move, Point
from archive.strategies.stepping_stones import POLISH
from dgm.engine.brief import Brief, Change, ShownAttempt, Tuned
from dgm.engine.briefing.folder import ATTEMPTS, MEMBERS, ArchiveFolder
from dgm.engine.briefing.lessons import Lessons
from dgm.engine.briefing.plans import Plans
from dgm.engine.briefing.traces import Traces
from dgm.engine.seeds import derive_rng
from dgm.engine.statistics import evenly
from dgm.engine.trials import TrialRunner
from dgm.engine.tuning import Tuning

LISTED = 20
"""Rows in each list, so that a brief does not grow with the run."""
SHOWN_TRIES, ANCESTORS = 3, 8
FOLLOW_UPS = 3
"""A new best is only refined until it has had this many children."""
INSPIRATIONS = 2
"""The number of other members that a model is shown."""
BOLDEST, COMBINING = 3 / 4, 1 / 3
"""The most that the chance of not refining can be, and the share of it that goes to combining."""


class Briefer:
    def __init__(self, runner: TrialRunner, tuning: Tuning) -> None:
        self._runner, self._tuning = runner, tuning
        self._state, self._lineage, self._ledger = runner.state, runner.state.lineage, runner.ledger
        self._settings, self._traces = runner.settings, Traces(runner)
        self._folder = ArchiveFolder(self._lineage, self._ledger, self._traces)

    def brief(self, attempt: int, parent: int, mutator: str, progress: float) -> Brief:
        lineage, archive, chosen = self._lineage, self._state.archive, self._settings.mutator
        lessons, key = lineage.follow(Lessons), lineage.direction.key
        by_score = sorted(archive.members, key=lambda member: key(member.score), reverse=True)
        ranked = list(lessons.standing(self._leaders(by_score)))
        untuned = (each for each in reversed(lineage.attempts.values()) if not each.is_tuned)
        recent = list(islice(lessons.standing(untuned), ATTEMPTS))
        first = lineage.untuned[parent]
        family = [first, *lineage.tuned.get(first, ())]
        children = sorted(chain(*map(lineage.children, family)), key=attrgetter("id"))
        tried = tuple(islice(lessons.standing(reversed(children)), LISTED))[::-1]
        made = (id_ for id_ in lineage.line(parent) if id_ and lineage.untuned[id_] == id_)
        line = list(lessons.standing(lineage.attempts[id_] for id_ in islice(made, ANCESTORS)))
        brief = Brief(
            self._settings,
            attempt,
            parent=lineage.scored[parent],
            result=archive.result(parent),
            best=lineage.best,
            tried=tuple(map(self._change, tried)),
            leaders=tuple(ranked[:LISTED]),
            recent=tuple(recent[:LISTED]),
            estimate=lineage.estimates.get(parent),
            contrasts=tuple(self._traces.contrasts(attempt, parent)),
            digest=lessons.digest(told={child.id for child in (*tried, *line)}),
            ancestry=tuple(map(self._change, reversed(line))),
            front=self._front(parent),
            tuned=self._tuned(parent),
            kept=self._kept(parent),
        )
        others = [member for member in ranked if member.id != parent]
        has_model = chosen.kind == "model" or (chosen.kind == "plugin" and chosen.model)
        if has_model or any(o.model and o.label == mutator for o in chosen.mix or ()):
            brief = self._with_move(brief, others, progress, sees_others=True)
            if chosen.kind == "plugin":
                return self._for_a_model(brief, others)
            brief = self._for_a_model(self._with_plan(brief, progress), others)
            return brief if chosen.tools is False else self._with_files(brief, ranked, recent)
        if chosen.kind in (None, "plugin"):
            return self._with_move(brief, others, progress, sees_others=False)
        brief = self._with_move(brief, others, progress, sees_others=True)
        return self._with_files(brief, ranked, recent)

    def _leaders(self, by_score: list[Member]) -> Iterator[Attempt]:
        """Yield the best member of each family. A tuned one goes by the title of its design."""
        lineage = self._lineage
        for first, id_ in lineage.leaders(member.id for member in by_score).items():
            leader = lineage.attempts[id_]
            title = f"{lineage.attempts[first].title}, tuned".removeprefix(", ")
            yield replace(leader, title=title) if leader.is_tuned else leader

    def _tuned(self, parent: int) -> Tuned | None:
        lineage, first = self._lineage, self._lineage.untuned[parent]
        if first not in lineage.tuned:
            return None
        found = self._tuning.experiments(parent)
        numbers, line = found.numbers, takewhile(first.__ne__, lineage.line(parent))
        labels = [number.label for number in numbers.each]
        return Tuned(
            lineage.attempts[first],
            attempts=len(lineage.tuned[first]),
            continued=sum(lineage.attempts[id_].move is Move.CONTINUE for id_ in line),
            changes=numbers.described(numbers.values, found.current, LISTED),
            idle=tuple(compress(labels, found.do_nothing))[:LISTED],
            breaking=tuple(compress(labels, found.only_break))[:LISTED],
        )

    def _kept(self, parent: int) -> tuple[tuple[str, int], ...] | None:
        """List the files to be inherited. By default an empty folder is offered only for a result.

        Where a time or tasks are scored, it would invite a child to store their answers.
        """
        score, key = self._runner.settings.score, self._runner.legacy_of(parent)
        is_offered = not (score.may_be_timed or self._runner.scorer.tasks)
        if not (key or (is_offered if score.keep is None else score.keep)):
            return None
        return tuple(
            (path, len(file.data)) for path, file in self._ledger.content.kept(key).files()
        )

    def _with_files(self, brief: Brief, ranked: list[Attempt], recent: list[Attempt]) -> Brief:
        members = list(dict.fromkeys(filter(None, [*ranked[:MEMBERS], brief.partner])))
        return replace(brief, files=self._folder.files(members, recent, brief.contrasts))

    def _change(self, attempt: Attempt) -> Change:
        """Compare an attempt with its parent, and say how it did on the failure that it met."""
        change, evidence = self._lineage.follow(Lessons).change(attempt), self._state.evidence
        if values := evidence.values(attempt.id):
            change = change._replace(mean=fmean(values))
        if not (probes := evidence.probes.get(attempt.id)):
            return change
        earlier = (
            s for id_ in self._lineage.line(change.parent.id) for s in evidence.probes.get(id_, ())
        )
        is_aimed = probes[0].task in {*evidence.means(change.parent.id), *(s.task for s in earlier)}
        return change._replace(aimed=probes[0]) if is_aimed else change

    def _with_plan(self, brief: Brief, progress: float) -> Brief:
        """Have a stalled search plan, and then take up the planned approaches one at a time."""
        plans = self._lineage.follow(Plans)
        if brief.mate or progress > POLISH or self._has_just_gained(brief):
            return brief
        if approach := plans.approach(brief.attempt, self._ledger):
            return replace(brief, move=Move.EXPLORE, partner=None, approach=approach)
        return (
            replace(brief, move=Move.PLAN, partner=None) if plans.is_due(brief.attempt) else brief
        )

    def _has_just_gained(self, brief: Brief) -> bool:
        """Return whether the parent is a new best that has hardly been built on."""
        is_new_best = brief.parent.id == brief.best.id and brief.parent.id != 0
        return is_new_best and self._lineage.tries[brief.parent.id] < FOLLOW_UPS

    def _front(self, parent: int) -> tuple[tuple[int, Point], ...]:
        """Evenly spaced members of the archive's front, and the parent."""
        if not (points := self._lineage.points):
            return ()
        ids = sorted(front(self._lineage, self._state.archive, ties=False), key=points.__getitem__)
        shown = {*evenly(ids, LISTED // 2), parent} & points.keys()
        return tuple(sorted(((id_, points[id_]) for id_ in shown), key=itemgetter(1), reverse=True))

    def _with_move(
        self, brief: Brief, others: list[Attempt], progress: float, sees_others: bool
    ) -> Brief:
        """Choose the kind of change. The staler the parent's design, the likelier a bold one."""
        seed, designs = self._settings.search.seed, self._lineage.follow(Designs)
        rng, parent = derive_rng(seed, brief.attempt, "mate"), brief.parent.id
        if sees_others and others and rng.random() < self._settings.mutator.crossover:
            mate = others[int(rng.integers((len(others) + 1) // 2))]
            return replace(brief, move=Move.COMBINE, partner=mate, mate=self._shown(mate))
        is_refining = progress > POLISH or self._has_just_gained(brief)
        boldness = 0.0 if is_refining else min(BOLDEST, designs.staleness(parent))
        line = set(self._lineage.line(parent)) if boldness else set()
        unlike = (o for o in others if designs.of[o.id] != designs.of[parent] and o.id not in line)
        draw, partner = rng.random(), next(unlike, None)
        if sees_others and partner and draw < COMBINING * boldness:
            return replace(brief, move=Move.COMBINE, partner=partner)
        return replace(brief, move=Move.EXPLORE if draw < boldness else Move.REFINE)

    def _for_a_model(self, brief: Brief, others: list[Attempt]) -> Brief:
        tried = [change.attempt for change in brief.tried]
        tries = [child for child in tried if child.tree and child.original is None][-SHOWN_TRIES:]
        shown, line = (
            {*tries, brief.mate and brief.mate.attempt},
            set(self._lineage.line(brief.parent.id)),
        )
        forks = {o.id: next(filter(line.__contains__, self._lineage.line(o.id))) for o in others}
        scored, better = self._lineage.scored, self._lineage.direction.better

        def is_worth_reading(other: Attempt) -> bool:
            """A variant is, if it has gained since its line left the parent's."""
            has_gained = better(scored[other.id].score, than=scored[forks[other.id]].score)
            return other not in shown and (has_gained or other == brief.partner)

        def since_fork(other: Attempt) -> ShownAttempt:
            base = self._ledger.content.get(scored[forks[other.id]].tree)
            return replace(self._shown(other), base=base)

        left = list(filter(is_worth_reading, others))
        left.sort(key=lambda other: other != brief.partner)
        diverse = islice(self._diverse(brief.parent.id, left), INSPIRATIONS)
        return replace(
            brief,
            tries=tuple(map(self._shown, tries)),
            inspirations=tuple(map(since_fork, diverse)),
        )

    def _diverse(self, parent: int, left: list[Attempt]) -> Iterator[Attempt]:
        """The first of them, and then each time the one farthest from all that are shown."""
        archive = self._state.archive
        row = {member: index for index, member in enumerate(archive.ids)}
        distances = archive.distances()
        nearest, pick = distances[row[parent]], 0
        while left:
            yield (member := left.pop(pick))
            nearest = np.minimum(nearest, distances[row[member.id]])
            pick = max(range(len(left)), key=lambda at: nearest[row[left[at].id]], default=0)

    def _shown(self, attempt: Attempt) -> ShownAttempt:
        tree, trace = self._ledger.content.get(str(attempt.tree)), self._traces.of(attempt.id)
        return ShownAttempt(
            attempt, tree, feedback=trace.feedback if trace and attempt.score else ""
        )
