"""The example gains both by tuning and by going on, and its kept files hold its score."""

import json
from itertools import combinations
from math import dist

import dgm
from dgm.examples import EXAMPLES
from tests.support import rows


def test_both_moves_set_a_new_best_and_the_kept_points_earn_the_winners_score():
    run = dgm.run(EXAMPLES["spread"], tune=20)
    by_id = {row["id"]: row for row in rows(run)}
    gains = [row for row in rows(run)[1:] if (row["score"] or 0) > by_id[row["parent"]]["score"]]
    assert {row["move"] for row in gains} == {"tune", "continue"}
    points = json.loads(run.best.kept["points.json"])
    assert min(dist(a, b) for a, b in combinations(points, 2)) == run.best.score
