"""The examples that need a model, against a scripted server."""

import gzip
import json
import shutil

import pytest

import dgm
from dgm.examples import EXAMPLES
from dgm.results.run import history_of
from tests.support import evaluate, rows, write_files

ONCE = {"score.noisy": False, "search.allocation": "all"}
APPEND_TOOL = '''"""Add to a file: <append path="FILE">TEXT</append>"""
def run(path, text):
    with open(path, "a") as file:
        return file.write(text)
'''


def tool(name, path, text):
    return f'<{name} path="{path}">{text}</{name}>'


def line(name):
    test = "def check(f):\n    assert f() == 1  # HIDDEN\n"
    return json.dumps({"task_id": name, "prompt": "def f():\n", "entry_point": "f", "test": test})


def with_tasks(folder, files):
    shutil.copytree(EXAMPLES["coding-agent"], folder, ignore=shutil.ignore_patterns("*.jsonl"))
    write_files(folder / "scoring/tasks", files)
    return folder


def scripted_programmer(request):
    """It uses the append tool once its prompt lists one, and solves tasks once told to be exact."""
    system, task, *later = (message["content"] for message in request["messages"])
    if later:
        return "Done."
    if "your own source code" not in task:
        return tool("write", "solution.py", f"def f():\n    return {int('Be exact.' in system)}\n")
    if "<append" not in system:
        return tool("write", "tools/append.py", APPEND_TOOL)
    return tool("append", "prompt.md", "Be brief." if "Be exact." in system else "Be exact.")


def test_a_tool_that_a_parent_gave_itself_makes_the_next_child(serve, tmp_path):
    server = serve(scripted_programmer)
    problem = with_tasks(tmp_path / "p", {"t.jsonl": "\n".join(map(line, "abc"))})
    run = dgm.run(
        problem, model="scripted", base_url=server.url, attempts=3, strategy="latest", settings=ONCE
    )
    scores = [(row["generation"], row["score"]) for row in rows(run)]
    assert scores == [(0, 0), (1, 0), (2, 1), (3, 1)]
    assert run.trials().groupby("id").size().tolist() == [3, 2, 3, 2]
    assert "tools/append.py" in run.variant(1).files
    assert run.variant(3).files["prompt.md"].endswith("Be exact.Be brief.")
    assert run.best.holdout == 1
    first = next(history_of(run).ledger.calls(1)).request["messages"][1]
    assert "Failed: " in first["content"]
    assert "return 0" in first["content"]
    assert "HIDDEN" not in str(server.requests)


def test_suites_load_from_lines_and_folders_and_an_early_exit_passes_nothing(serve, tmp_path):
    files = {
        "plain/instructions.md": "Print one.",
        "plain/task.json": '{"test": "sh check.sh"}',
        "plain/starter/main.sh": "",
        "plain/tests/check.sh": "test $(sh main.sh) = 1  # HIDDEN",
        "py/1/.docs/instructions.md": "Define one.",
        "py/1/.meta/config.json": '{"files": {"solution": ["one.py"], "test": ["one_test.py"]}}',
        "py/1/.meta/example.py": "# HIDDEN",
        "py/1/one.py": "",
        "py/1/one_test.py": "import one\ndef test_it():\n    assert one.ONE == 1  # HIDDEN",
    }
    problem = with_tasks(tmp_path / "p", files)
    text = f"{line('exits')}\r\n\r\n".encode("utf-8-sig")
    (problem / "scoring/tasks/more.jsonl.gz").write_bytes(gzip.compress(text))
    work = tool("write", "main.sh", "echo 1") + tool("write", "one.py", "ONE = 1")
    work += tool("write", "solution.py", "import os; os._exit(0)")
    work += "<shell>grep -r HIDDE. ..</shell>"
    server = serve(lambda request: "Done." if len(request["messages"]) > 2 else work)
    run = dgm.run(problem, model="scripted", base_url=server.url, attempts=0, settings=ONCE)
    cases = dict(run.trials()[["task", "score"]].to_numpy())
    assert cases == {"plain": 1, "py/1": 1, "exits": 0}
    assert "HIDDEN" not in str(server.requests)


def test_the_bundled_suite_loads_and_the_example_asks_for_a_model(serve):
    url, few = serve("No.").url, {"stop.trials": 2, "score.noisy": False}
    run = dgm.run("coding-agent", model="scripted", base_url=url, attempts=0, settings=few)
    assert run.trials().purpose.value_counts().to_dict() == {"search": 2, "holdout": 6}
    with pytest.raises(dgm.InputError, match="--model"):
        dgm.run("coding-agent", attempts=0)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("pass", None),
        ("rows[0][0] -= 2e-12", "circle 0 crosses a wall"),
        ("rows[7][2] += 3e-12", "overlap"),
        ("rows[0][2] = -1", "no positive radius"),
        ("rows.pop()", "expected 26"),
        ("rows[0][2] = True", "three finite numbers"),
        ("rows = [[float('nan')] * 2 + [2.637 / 26]] * 26", "finite numbers"),
    ],
)
def test_the_circle_checker_allows_no_slack(tmp_path, change, reason):
    shutil.copytree(EXAMPLES["circles"], tmp_path / "p")
    with (tmp_path / "p/state/packing.py").open("a") as file:
        file.write(f"rows = circles()\n{change}\ncircles = lambda: rows\n")
    outcome = evaluate(tmp_path / "p").outcome
    assert reason in outcome.reason if reason else outcome.score.value == pytest.approx(26 / 12)


def test_the_essay_is_marked_by_weights_that_no_prompt_holds(serve):
    def answer(request):
        prompt = request["messages"][0]["content"]
        if "You are marking" not in prompt:
            return "```\nA hiker goes downhill first.\n```"
        return "Because.\n**Mark:** " + ("10" if "hiker" in prompt and "example" in prompt else "5")

    server = serve(answer)
    run = dgm.run(
        "essay", model="scripted", base_url=server.url, attempts=1, settings={"score.noisy": False}
    )
    assert [row["score"] for row in rows(run)] == [5, 7]
    assert not any("weight" in prompt.lower() for prompt in server.prompts)
