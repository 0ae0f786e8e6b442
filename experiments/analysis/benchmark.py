"""Times the analysis of 10,000 attempts and 100,000 simulated trials, and the report in Chromium.

    python -m experiments.analysis.benchmark FOLDER

The run is made in FOLDER, or reused if it is there. Each figure is a median of three.
"""

import csv
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import dgm
from dgm.results.plots.files import drawings_of, write_plots
from dgm.results.run import history_of
from experiments.analysis import simulated
from tests.results.report.browser import Browser

REPEATS = 3

Timing = tuple[float, float]
"""Seconds on the clock, and seconds of processor time."""

ACTIONS = {
    "choose an attempt": "location.hash = 5000; await until('#details h2', 'Attempt 5000 ')",
    "move the slider": "enter('#time', 9000); await until('#moment', 'attempt 9000')",
    "zoom": "document.querySelector('#zoom-in').click()",
    "side by side": "location.hash = '5000&beside=9000'; await until('#details h2', 'beside')",
    "first search": "enter('#search', 'abc12'); await until('#found', ' found')",
    "later search": "enter('#search', 'def34'); await until('#found', ' found')",
    "open the grid": "document.querySelector('#tab-learned').click(); await until('#grid', 'seed')",
    "open a trace": "document.querySelector('#grid td a').click(); await until('#details', 'turn')",
}
PRELUDE = """
    const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const until = async (selector, text) => {
      while (!document.querySelector(selector)?.textContent.includes(text)) await frame();
    };
    const enter = (selector, value) => {
      document.querySelector("#found").textContent = "";
      Object.assign(document.querySelector(selector), { value }).dispatchEvent(new Event("input"));
    };
"""


def in_python(folder: Path, scratch: Path) -> Iterator[tuple[str, Timing]]:
    """Each step opens the run anew. The median leaves out the imports of the first."""
    steps: dict[str, Callable[[dgm.Run], object]] = {
        "attempts()": dgm.Run.attempts,
        "steps()": dgm.Run.steps,
        "grid()": dgm.Run.grid,
        "spending()": dgm.Run.spending,
        "lineage.png": lambda run: list(
            write_plots(drawings_of(history_of(run)), scratch, "lineage", "png")
        ),
        "report.html": lambda run: run.report(scratch / "report.html"),
    }
    for name, step in steps.items():
        for _ in range(REPEATS):
            clock, processor = time.perf_counter(), time.process_time()
            step(dgm.open_run(folder))
            yield name, (time.perf_counter() - clock, time.process_time() - processor)


def in_browser(page: Path) -> Iterator[tuple[str, Timing]]:
    """From an action until the next frame is painted. Processor time is the page's process's."""
    with Browser() as browser:
        browser.execute_cdp_cmd("Performance.enable", {})

        def clocks() -> Timing:
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            used = next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
            return time.perf_counter(), used

        def perform(script: str) -> None:
            browser.execute_script(f"{PRELUDE} {script}; await frame();")

        for _ in range(REPEATS):
            browser.get((page.parent / "lineage.png").as_uri())
            before = clocks()
            browser.get(page.as_uri())
            for name, script in {"load": "await until('#details h2', 'winner')", **ACTIONS}.items():
                perform(script)
                after = clocks()
                yield f"page: {name}", (after[0] - before[0], after[1] - before[1])
                before = after


def main(folder: Path) -> None:
    if not folder.exists() or dgm.open_run(folder).status()["state"] != "finished":
        simulated.search(folder)
    timings: dict[str, list[Timing]] = {}
    with tempfile.TemporaryDirectory() as name:
        page = Path(name) / "report.html"
        for step, timing in (*in_python(folder, page.parent), *in_browser(page)):
            timings.setdefault(step, []).append(timing)
        print(f"The report has {page.stat().st_size / 1e6:.1f} MB.", file=sys.stderr)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["step", "seconds", "cpu_seconds"])
    for step, samples in timings.items():
        table.writerow([step, *(f"{median(column):.2f}" for column in zip(*samples, strict=True))])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
