from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgm.results.run import history_of
from dgm.results.scene import Scene
from dgm.results.space import diversity
from tests.results.scripted import Script, valley


def scene_of(script):
    return Scene(history_of(script.run))


def children_of_the_seed(scores, direction="maximize"):
    script = Script(direction=direction)
    for id_, score in enumerate(scores):
        script.add(0 if id_ else (), score)
    return scene_of(script)


@settings(deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 9)), max_size=60))
def test_in_any_tree_no_marks_coincide_no_edges_cross_and_the_winners_path_is_level(draws):
    script = Script()
    script.add((), 0)
    for id_, (parent, score) in enumerate(draws, 1):
        script.add(parent % id_, score)
    scene = scene_of(script)
    height, lineage = scene.heights, scene.lineage
    for a, b in combinations(lineage.attempts.values(), 2):
        if lineage.generation[a.id] == lineage.generation[b.id]:
            assert abs(height[a.id] - height[b.id]) > 0.1
            assert (height[a.id] - height[b.id]) * (height[a.parent] - height[b.parent]) >= 0
    assert all(abs(height[ancestor]) < 0.05 for ancestor in scene.family)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_shades_run_from_worst_to_best_in_either_direction(direction):
    shades = scene_of(valley(direction=direction)).shades
    assert shades.of == {2: 0, 5: 0.25, 0: 0.5, 1: 0.75, 7: 1}


def test_close_scores_get_labels_that_differ():
    ticks = children_of_the_seed([1000.001, 1000.002, 1234.0]).shades.ticks
    assert [label for _, label in ticks] == ["1000.001", "1000.002", "1234"]


def test_a_disaster_is_left_off_the_axis_unless_it_led_to_the_winner():
    script = Script()
    for id_, score in enumerate([5, 6, 7, 8, 9, -1e9]):
        script.add(0 if id_ else (), score)
    assert scene_of(script).score_axis.low == 5
    script.add(5, 10)
    assert scene_of(script).score_axis.low == -1e9


def test_a_loss_that_falls_by_orders_of_magnitude_gets_a_logarithmic_axis():
    assert children_of_the_seed([1, 0.1, 0.001], "minimize").score_axis.log
    assert not children_of_the_seed([1, 0.1, 0], "minimize").score_axis.log


def test_diversity_falls_when_the_archive_shrinks_to_near_copies():
    script = Script()
    script.add((), 0, behavior=(0,))
    script.add(0, 1, behavior=(100,))
    script.add(1, 2, behavior=(99,), evict=[0])
    assert [point.pairs for point in diversity(history_of(script.run))] == pytest.approx(
        [0, 1, 0.01]
    )
