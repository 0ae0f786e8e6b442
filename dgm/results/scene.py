"""Gathers what every picture of a run needs to know."""

from __future__ import annotations

from collections.abc import KeysView
from functools import cached_property

from dgm.errors import InputError
from dgm.results import layout, scales
from dgm.results.ablation.result import Ablation, stored_ablation
from dgm.results.gain import FinalResult
from dgm.results.grid import Grid
from dgm.results.history import History
from dgm.results.spending import ProgressRow, RunUsage
from dgm.results.stepping_stones import ancestors, stepping_stones
from dgm.results.steps import PathStep, steps
from dgm.text import one_line

_LEADERS = 10


class Scene:
    """Describes a run at one moment. It is valid until the history is next refreshed."""

    def __init__(self, history: History) -> None:
        self.history, self.lineage = history, history.lineage
        if not self.lineage.records:
            raise InputError("there is nothing to draw yet, since the seed has not been scored")
        self.winner, score = self.lineage.best.id, history.settings.score
        self.score_label = scales.score_label(score)
        self.objective_labels = [
            scales.axis_label(one_line(name, 60), way) for name, way in score.objectives.items()
        ]

    @cached_property
    def family(self) -> KeysView[int]:
        """The family is the winner and its ancestors, in the order they arrived."""
        return dict.fromkeys(ancestors(self.lineage, self.winner)).keys()

    @cached_property
    def stones(self) -> list[int]:
        return [stone.id for stone in stepping_stones(self.lineage)]

    @cached_property
    def records(self) -> KeysView[int]:
        """The records are the attempts that set a new best, in that order."""
        return dict.fromkeys(member.id for _, member in self.lineage.records).keys()

    @cached_property
    def near_copies(self) -> set[int]:
        """A map leaves these out. Of a design and its tuned copies, it draws only the best."""
        if not self.folded:
            return set()
        drawn = self.lineage.leaders(self.history.ranked()).values()
        return {*self.folded, *self.lineage.tuned} - {*drawn}

    @cached_property
    def folded(self) -> set[int]:
        """These tuned attempts share the place of their design."""
        return {id_ for id_, first in layout.places(self.lineage).items() if id_ != first}

    @cached_property
    def depths(self) -> dict[int, int]:
        return layout.depths(self.lineage)

    @property
    def depth_label(self) -> str:
        return "generation" + " (each design is drawn once, as tuned)" * bool(self.folded)

    @cached_property
    def heights(self) -> dict[int, float]:
        return layout.heights(self.lineage, self.family)

    @cached_property
    def shades(self) -> scales.Shades:
        return scales.shades(self.lineage)

    @cached_property
    def score_axis(self) -> scales.ScoreAxis:
        return scales.score_axis(self.lineage, self.family)

    @cached_property
    def final(self) -> FinalResult:
        return FinalResult(self.history)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.history)

    @cached_property
    def steps(self) -> list[PathStep]:
        return list(steps(self.history, self.grid))

    @cached_property
    def usage(self) -> RunUsage:
        return RunUsage(self.history)

    @cached_property
    def progress(self) -> list[ProgressRow]:
        return list(self.usage.progress())

    @cached_property
    def ablation(self) -> Ablation | None:
        return stored_ablation(self.history)

    @cached_property
    def leaders(self) -> list[int]:
        """The leaders are the winner, and its nearest rivals and the seed if at the same stage."""
        scored, stage = self.lineage.scored, self.lineage.best.score.stage
        ranked = (id_ for id_ in self.history.ranked() if not id_ or id_ not in self.near_copies)
        peers = [id_ for id_ in ranked if scored[id_].score.stage == stage]
        return list(dict.fromkeys(peers[:_LEADERS] + [0] * (0 in peers)))

    def name(self, id: int) -> str:
        return f"{id} (winner)" if id == self.winner else str(id) if id else "0 (seed)"

    def family_edges(self) -> list[tuple[int, int]]:
        attempts = self.lineage.attempts
        return [(parent, child) for child in self.family for parent in attempts[child].parents]
