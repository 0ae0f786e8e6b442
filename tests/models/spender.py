"""Spends up to a cap, in a process that may be killed.

For each line of JSON that it reads it forks, prints the child's id, and then prints its exit code.
"""

import gc
import json
import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from archive.ledger import Ledger
from dgm.models.client import backoff
from dgm.models.meter import OverBudget
from dgm.models.model import Refused
from tests.models.support import ask, models_of


def spend(path, workers, prompt, settings):
    models, model = models_of(**settings)
    ledger = Ledger.open(path, write=True) if path.exists() else Ledger.create(path)
    ledger.sync_lazily()
    save = models.meter.keep_in(ledger)

    def work():
        with suppress(OverBudget):
            while True:
                with suppress(Refused):
                    ask(model, prompt)

    with ThreadPoolExecutor(workers) as pool:
        jobs = [pool.submit(work) for _ in range(workers)]
        while wait(jobs, timeout=0.01).not_done:
            save()
    save()
    return [job.result() for job in jobs]


if __name__ == "__main__":
    backoff.FIRST_PAUSE = backoff.LONGEST_PAUSE = 0.001
    logging.disable()
    for api in ("chat", "messages"):  # So that no child has to load an SDK.
        ask(models_of(base_url=sys.argv[1], api=api)[1])
    gc.freeze()
    for line in sys.stdin:
        path, *arguments = json.loads(line)
        if not (child := os.fork()):
            print(os.getpid(), flush=True)
            spend(Path(path), *arguments)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
