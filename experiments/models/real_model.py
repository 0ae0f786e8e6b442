"""Runs the model mutator and the coding agent against a real model, and reports what happened.

    python experiments/models/real_model.py --serve-with PATH/TO/transformers
    python experiments/models/real_model.py --model NAME --base-url URL

It fails if the plumbing does. A gain is reported, and not required.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import dgm
from dgm.results.run import history_of

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STUDIES = {
    "circles": {"stop.attempts": 4, "mutator.repairs": 1},
    "coding-agent": {"stop.attempts": 3, "stop.trials": 36, "score.repeats": 2},
}


@contextmanager
def serving(program: str, model: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    command = [program, "serve", model, "--host", host, "--port", str(port), "--dtype", "float32"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection((host, port)):
                    break
                time.sleep(1)
            else:
                sys.exit("the server did not start")
            yield f"http://{host}:{port}/v1"
        finally:
            server.terminate()


def study(example: str, model: str, url: str, more: dict, folder: Path) -> None:
    settings = {**STUDIES[example], **more}
    run = dgm.run(example, model=model, base_url=url, settings=settings, out=folder / example)
    status, calls = run.status(), list(history_of(run).ledger.calls())
    answered = [call for call in calls if call.reply.get("content")]
    print(f"\n{example}: {len(answered)} of {len(calls)} calls answered, {status['tokens']} tokens")
    print("  calls by purpose:", dict(Counter(call.purpose for call in calls)))
    print(f"  seed {status['seed']}\n  best {status['best']}\n  gain {status['gain']}")
    print(run.trials().groupby(["id", "purpose"]).score.agg(["sum", "size"]))
    for row in run.attempts()[1:].itertuples():
        print(f"  attempt {row.id}: {row.status} {row.score} {row.stage} {str(row.reason)[:100]!r}")
    assert status["state"] == "finished"
    assert any(call.purpose == "mutate" for call in answered)
    replayed = dgm.run(
        example, settings={"mutator.replay": str(run.path)}, out=folder / "replay" / example
    )
    assert replayed.attempts().equals(run.attempts()), "the replay differs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--base-url")
    where.add_argument("--serve-with", help="the `transformers` program")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--max-tokens", type=int, default=200)
    parser.add_argument("--suite", type=Path, help="run the coding agent alone, on these tasks")
    given = parser.parse_args()
    more = {"mutator.params": {"max_tokens": given.max_tokens}}
    more |= {"suite.path": str(given.suite.absolute())} if given.suite else {}
    server = (
        nullcontext(given.base_url) if given.base_url else serving(given.serve_with, given.model)
    )
    with server as url, tempfile.TemporaryDirectory() as folder:
        for example in ["coding-agent"] if given.suite else STUDIES:
            study(example, given.model, url, more, Path(folder))


if __name__ == "__main__":
    main()
