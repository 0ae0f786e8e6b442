"""The contract passes every named strategy, and catches each fault that it is there for."""

import itertools

import pytest

import dgm
from archive.strategies import STRATEGIES
from dgm.testing import StrategyContract

UNBOUNDED = {"restart", "uniform", "dgm", "clade", "pareto"}
MAY_DROP_THE_BEST = {"restart", "latest", "best-of-n"}


class TestNamedStrategies(StrategyContract):
    @pytest.fixture(autouse=True, params=STRATEGIES)
    def _each(self, request):
        self.name = request.param
        self.bounded = self.name not in UNBOUNDED
        self.keeps_best = self.name not in MAY_DROP_THE_BEST

    def strategy(self):
        return self.name


def contract_for(make):
    return type("Contract", (StrategyContract,), {"strategy": lambda self: make()})()


class TakesTurns:
    def __init__(self, turns=None):
        self.turns = turns or itertools.count()

    def choose(self, archive, rng):
        return archive.ids[next(self.turns) % len(archive)]


class LikesLargeNumbers:
    def choose(self, archive, rng):
        return max(archive.members, key=lambda member: member.score.value).id


class DividesByTheRange:
    def choose(self, archive, rng):
        fitness = archive.fitness()
        return archive.ids[(fitness / (fitness.max() - fitness.min())).argmax()]


class Hoards:
    def evict(self, archive):
        return []


class DropsTheOldest:
    def evict(self, archive):
        return [dgm.Eviction(member, "old") for member in archive.ids[: -archive.capacity]]


def test_a_sampler_with_a_memory_fails_on_resume(tmp_path):
    with pytest.raises(AssertionError, match="state of its own"):
        contract_for(TakesTurns).test_a_resumed_run_decides_as_an_unbroken_one(tmp_path)


def test_a_sampler_with_its_own_randomness_is_caught():
    shared = map(int.bit_count, itertools.count())
    contract = contract_for(lambda: TakesTurns(shared))
    with pytest.raises(AssertionError, match="randomness"):
        contract.test_a_seed_gives_one_run_for_any_number_of_workers()


def test_a_sampler_that_ignores_the_direction_is_caught():
    with pytest.raises(AssertionError, match="direction"):
        contract_for(LikesLargeNumbers).test_minimizing_mirrors_maximizing()


def test_a_division_by_zero_on_a_plateau_is_caught():
    with pytest.raises(FloatingPointError):
        contract_for(DividesByTheRange).test_it_copes_with_equal_scores()


@pytest.mark.parametrize(("rule", "fault"), [(Hoards, "capacity"), (DropsTheOldest, "the best")])
def test_a_retention_rule_that_breaks_its_promise_is_caught(rule, fault):
    with pytest.raises(AssertionError, match=fault):
        contract_for(rule).test_it_keeps_its_promises_on_size_and_on_the_best()
