"""The further how-to guides give the results that they describe."""

import struct
from pathlib import Path

import pytest

from tests.docs.pages import blocks, follow


def test_ablation_gets_the_findings_that_it_quotes():
    found = follow("how-to/ablation.md").names["found"]
    assert [f"{found}\n"] == blocks("how-to/ablation.md", "text")


def test_the_recipes_reach_tensorboard_and_mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")  # Its database takes long to set up.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    names = follow("how-to/tracking.md").names
    run, client = names["run"], names["mlflow"].MlflowClient()
    bests = run.attempts().score.cummax().tolist()
    logged = client.get_metric_history(names["logged"].info.run_id, "best")
    assert [(metric.step, metric.value) for metric in logged] == list(enumerate(bests))
    drawn = scalars(next(Path("boards/first").iterdir()).read_bytes())
    assert [drawn["best", step] for step in range(21)] == pytest.approx(bests)
    assert drawn["final/gain", 20] == pytest.approx(run.best.score + 3)


def scalars(data):
    """By tag and step, from a file of events that are each framed by a length and two checksums."""
    from tensorboardX.proto.event_pb2 import Event

    found = {}
    while data:
        (size,) = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        found |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    return found
