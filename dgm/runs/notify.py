"""Runs the user's command when a run has finished or failed."""

from __future__ import annotations

import json
import logging
import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dgm.text import printable

PATIENCE = 60
"""Seconds."""

log = logging.getLogger("dgm")


def notify(command: str, run: Path | None, status: Mapping[str, Any]) -> None:
    """Facts go in variables and on standard input, so none is ever read as part of the command."""
    best = status["best"] or {}
    facts = {
        "DGM_RUN": run.absolute() if run else "",
        "DGM_STATE": status["state"],
        "DGM_REASON": status["error"] or status["stopped_by"] or "",
        "DGM_BEST": best.get("score", ""),
    }
    env = os.environ | {name: printable(str(fact))[:4000] for name, fact in facts.items()}
    with subprocess.Popen(
        command, shell=True, env=env, stdin=subprocess.PIPE, stdout=2, start_new_session=True
    ) as process:
        try:
            process.communicate(json.dumps(status).encode(), PATIENCE)
        except subprocess.TimeoutExpired:
            log.warning("stop.notify was ended after %d seconds.", PATIENCE)
        else:
            if process.returncode:
                log.warning("stop.notify exited with %d.", process.returncode)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
