"""All that dgm can tell of the frozen sample in the current folder, as JSON values."""

import json
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import dgm
from dgm.results.run import history_of
from dgm.swarm.journal import Journal


def of_run():
    run = dgm.open_run("run")
    history = history_of(run)
    with tempfile.TemporaryDirectory() as folder:
        run.export(folder, "jsonl")
        tables = {
            path.stem: list(map(json.loads, path.read_text().splitlines()))
            for path in sorted(Path(folder).iterdir())
        }
    attempts = history.lineage.attempts.values()
    return {
        "status": run.status(),
        "tables": tables,
        "files": [
            {path: f"{file.kind} {file.hash}" for path, file in history.tree(a.id).files()}
            for a in attempts
            if a.original is None and a.tree
        ],
        "logs": [history.ledger.mutation(attempt.id).log for attempt in attempts],
        "calls": [asdict(call) for call in history.ledger.calls(1)],
    }


def of_comparison():
    return dgm.Comparison.open("comparison").to_json()["runs"]


def of_journal():
    with closing(Journal(Path("swarm"))) as journal:
        queue = [[*head, int(step)] for head, step in journal.queue().items()]
        return {"queue": queue, "made": list(map(list, journal.made()))}
