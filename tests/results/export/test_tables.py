import csv
import json

import networkx as nx
import pandas as pd
import pytest

from archive.records import Failure
from dgm import InputError
from tests.results.scripted import HOSTILE, Script, valley

TABLES = ["attempts", "cases", "costs", "evaluations", "evictions", "stepping_stones", "trials"]
TABLES += ["gain", "progress", "steps"]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_folder_gets_every_table(tmp_path, format):
    run = valley().run
    run.export(tmp_path, format)
    assert {path.name for path in tmp_path.iterdir()} == {
        f"{table}.{format}" for table in (*TABLES, "spending")
    }
    for table in TABLES:
        path = tmp_path / f"{table}.{format}"
        lines = path.read_text().splitlines()
        rows = csv.DictReader(lines) if format == "csv" else map(json.loads, lines)
        assert [int(row["id"]) for row in rows] == list(getattr(run, table)()["id"])


def test_a_file_gets_the_table_of_its_name_or_else_the_attempts(tmp_path):
    run = valley(direction="minimize").run
    run.export(tmp_path / "evictions.jsonl")
    run.export(tmp_path / "results.csv")
    first = json.loads((tmp_path / "evictions.jsonl").read_text().splitlines()[0])
    assert first == {"id": 0, "score": -5, "evicted_at": 5, "reason": "made room for 5"}
    read = pd.read_csv(tmp_path / "results.csv")
    columns = ["id", "score", "in_archive"]
    pd.testing.assert_frame_equal(read[columns], run.attempts()[columns])
    assert json.loads(read["metrics"][7]) == {"speed": 3.5}


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\n=1"])
def test_a_formula_stays_text_in_csv_and_exact_in_json(tmp_path, text):
    script = Script()
    script.add((), 0, title=text)
    for name in ("a.csv", "a.jsonl"):
        script.run.export(tmp_path / name)
    assert pd.read_csv(tmp_path / "a.csv")["title"][0] == f"'{text}"
    assert json.loads((tmp_path / "a.jsonl").read_text())["title"] == text


def test_graphml_reads_back_with_hostile_text_and_two_parents(tmp_path):
    script = valley()
    script.add((5, 7), Failure("smoke", HOSTILE))
    script.run.export(tmp_path / "lineage.graphml")
    graph = nx.read_graphml(tmp_path / "lineage.graphml", node_type=int)
    assert set(graph.edges) == set(script.run.lineage().edges) >= {(5, 8), (7, 8)}
    assert graph.nodes[7]["score"] == 9
    assert "score" not in graph.nodes[8]
    assert graph.nodes[8]["reason"] == HOSTILE.replace("\x1b", "\\x1b")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.graphml", "a.patch"])
def test_a_file_is_replaced_only_by_force_and_never_through_a_link(tmp_path, name):
    run, mine = valley().run, tmp_path / "mine"
    mine.write_text("mine")
    (tmp_path / name).symlink_to(mine)
    with pytest.raises(InputError, match="--force"):
        run.export(tmp_path / name)
    run.export(tmp_path / name, force=True)
    assert mine.read_text() == "mine" != (tmp_path / name).read_text()
