"""Agents that rewrite themselves on a suite, against a scripted server."""

import json
import runpy
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgm
from dgm.examples import EXAMPLES
from dgm.results.run import history_of
from tests.evaluation.suites.support import humaneval, lines
from tests.models.scripted import completion
from tests.support import cli, rows, write_files

HOME = EXAMPLES["coding-agent"]
ONCE = {"score.noisy": False, "search.allocation": "all"}
APPEND_TOOL = '''"""Add to a file: <append path="FILE">TEXT</append>"""
def run(path, text):
    with open(path, "a") as file:
        return file.write(text)
'''


def tool(name, path, text):
    return f'<{name} path="{path}">{text}</{name}>'


@pytest.fixture
def suite(tmp_path):
    """Of these tasks, the last is held out."""
    return write_files(tmp_path, {"t.jsonl": lines(*map(humaneval, "agb"))}) / "t.jsonl"


def scripted_programmer(request):
    """It uses the append tool once its prompt lists one, and solves tasks once told to be exact."""
    if len(request["messages"]) == 1:
        return "# Mind the details\n\nThe prompt is too loose."
    system, task, *later = (message["content"] for message in request["messages"])
    if later:
        return "Done."
    if "The prompt is too loose." not in task:
        return tool("write", "solution.py", f"def f():\n    return {int('Be exact.' in system)}\n")
    if "<append" not in system:
        return tool("write", "tools/append.py", APPEND_TOOL)
    return tool("append", "prompt.md", "Be brief." if "Be exact." in system else "Be exact.")


def evolved(serve, suite, *flags):
    server = serve(scripted_programmer)
    flags += ("--model", "scripted", "--base-url", server.url, "--strategy", "latest", "-n", 3)
    settings = [f"--set={name}={value}" for name, value in ONCE.items()]
    cli("try", "coding-agent", "--suite", suite.name, *flags, *settings, "--out", "run")
    assert "HIDDEN" not in str(server.requests)
    return dgm.open_run("run")


def test_a_diagnosis_leads_to_a_tool_with_which_the_child_makes_the_next(serve, suite):
    run = evolved(serve, suite)
    assert [(row["generation"], row["score"]) for row in rows(run)] == [
        (0, 0),
        (1, 0),
        (2, 1),
        (3, 1),
    ]
    assert rows(run)[1]["title"] == "Mind the details"
    assert "tools/append.py" in run.variant(1).files
    assert run.variant(3).files["prompt.md"].endswith("Be exact.Be brief.")
    assert run.best.holdout == 1
    diagnosis = next(history_of(run).ledger.calls(1)).request["messages"][0]["content"]
    for expected in ("Not solved: ", "return 0", "def load_tools"):
        assert expected in diagnosis


def test_with_a_frozen_improver_the_seed_makes_every_child(serve, suite):
    run = evolved(serve, suite, "--set", "mutator.frozen=true")
    assert [row["status"] for row in rows(run)][2:] == ["duplicate", "duplicate"]


def test_the_example_answers_a_table_and_asks_for_a_model(serve, tmp_path):
    write_files(tmp_path, {"t.csv": "input,answer\nSay no.,No.\n"})
    flags = ["--model", "scripted", "--base-url", serve("No.").url, "--set", "suite.holdout=0"]
    assert json.loads(cli("score", HOME, "--suite", "t.csv", "--json", *flags).stdout)["score"] == 1
    with pytest.raises(dgm.InputError, match="--model"):
        dgm.run("coding-agent", attempts=0)


PAIR = tool("write", "x", "y")
PIECES = st.lists(st.sampled_from(["text\n", PAIR, "<shell>ls</shell>"]), max_size=4).map("".join)
STRAY = st.sampled_from(["{}", "{}</write>", '<write path="x">{}'])


@given(st.lists(PIECES, min_size=1, max_size=3), STRAY, st.integers(0, 2))
def test_a_file_may_hold_the_write_tools_own_tags(pieces, stray, which):
    texts = [stray.format(text) if n == which else text for n, text in enumerate(pieces)]
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(dgm.__file__).parent / "models/box")
        calls_in = runpy.run_path(str(HOME / "state/agent.py"))["calls_in"]
    reply = "".join(f"Next:\n{tool('write', 'f', text)}\n" for text in texts) + "<shell>a</shell>"
    expected = [*(("write", "f", text) for text in texts), ("shell", "", "a")]
    assert list(calls_in(reply, ["write", "shell"])) == expected


MINI = (
    "MSWEA_CONFIGURED=1 PYTHONPATH=state python3 -m minisweagent --yolo --exit-immediately "
    '--task "$(cat)" --model openai/$DGM_MODEL -c mini.yaml -c environment.cwd=$DGM_TASK_DIR '
    "-c model.cost_tracking=ignore_errors"
)


def scripted_for_mini(request):
    """Each self-edit adds a word to the system prompt, and tasks are solved once it has three."""
    if len(request["messages"]) == 1:
        return "Take more care"
    system, task, *later = (message["content"] for message in request["messages"])
    command = f"printf 'def f():\\n return {int(system.count('Careful.') == 3)}' >solution.py"
    if "your own source code" in task:
        command = "sed -i '0,/You are a/s//Careful. &/' minisweagent/config/mini.yaml"
    command = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" if later else command
    call = {"name": "bash", "arguments": json.dumps({"command": command})}
    return completion(
        "", "tool_calls", tool_calls=[{"id": "1", "type": "function", "function": call}]
    )


def test_mini_swe_agent_as_it_is_published_rewrites_itself_for_three_generations(serve, suite):
    published = metadata.distribution("mini-swe-agent").locate_file("minisweagent")
    shutil.copytree(published, "source/minisweagent")
    cli(
        "init",
        "p",
        "--wrap",
        "source",
        "--command",
        MINI,
        "--suite",
        suite,
        "--python",
        sys.executable,
    )
    settings = {**ONCE, "suite.only": ["a"]}
    url = serve(scripted_for_mini).url
    run = dgm.run(
        "p", model="scripted", base_url=url, attempts=3, strategy="latest", settings=settings
    )
    assert [(row["generation"], row["score"]) for row in rows(run)] == [
        (0, 0),
        (1, 0),
        (2, 0),
        (3, 1),
    ]


def test_a_wrapped_agent_gets_its_own_packages_and_leaves_its_keys_behind(tmp_path, monkeypatch):
    for name in ("helper", "pytest"):
        with ZipFile(tmp_path / f"{name}-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", "WORD = 'yes'")
            wheel.writestr(
                f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
            )
            wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
            wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    for name, value in {
        "NO_INDEX": "1",
        "FIND_LINKS": str(tmp_path),
        "CONFIG_FILE": "/dev/null",
    }.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    source = {"a.py": "import helper; print(helper.WORD)", ".env": "KEY=1"}
    write_files("source", {**source, "pyproject.toml": '[project]\ndependencies = ["helper"]'})
    write_files(tmp_path, {"t.csv": "input,answer\nWell?,yes\n"})
    cli("init", "p", "--wrap", "source", "--command", "python3 state/a.py", "--suite", "t.csv")
    assert json.loads(cli("score", "p", "--json", "--set", "suite.holdout=0").stdout)["score"] == 1
    assert not Path("p/state/.env").exists()
    assert "write it in full" in cli("init", "q", "--wrap", "source", status=2).stderr


def test_the_papers_study_runs_its_three_arms(serve, suite):
    study = Path(__file__).parents[2] / "experiments/paper/study.yaml"
    flags = ["--model", "scripted", "--base-url", serve(scripted_programmer).url, "-n", 1]
    done = cli("compare", study, "--suite", suite, *flags, "--set=suite.only=a", "--json")
    assert [run["state"] for run in json.loads(done.stdout)["runs"]] == ["finished"] * 3


def test_workers_that_share_no_files_get_the_suite(serve, suite):
    given = {"model": "scripted", "base_url": serve(scripted_programmer).url, "attempts": 0}
    with ThreadPoolExecutor(1) as workers:
        run = dgm.run(HOME, **given, settings={**ONCE, "suite.path": str(suite)}, cluster=workers)
    assert run.trials().purpose.tolist() == ["search", "search", "holdout"]
