import shutil
import socket
import subprocess
import sys

import pytest

import dgm
from dgm.problems import load_problem
from dgm.results.run import history_of
from tests.problems.formats.projects import (
    ADD_ONE,
    COUNTER,
    commit_all,
    git,
    in_turn,
    snapshot,
    write_project,
)
from tests.support import cli, evaluate, missing, rows, write_files

DOCUMENT = """
# autoimprove: steps
## Change
scope: .
exclude: bench.*, Makefile, *.json, *.toml
## Check
test: {test}
test-files: tests/
run: {run}
score: steps: (\\d+)
goal: lower
guard: memory: (\\d+) < 100
"""


def run_project(folder, source, **options):
    """In each project, 900 is the score, 50 the guarded number and 42 what the test wants."""
    before = snapshot(folder)
    edits = [
        "for file in tests/*; do echo >> $file; done",
        f"sed -i s/50/500/ {source}",
        f"sed -i s/42/41/ {source}",
        f"sed -i s/900/700/ {source}",
    ]
    run = dgm.run(folder, agent=in_turn(*edits), attempts=4, **options)
    history = rows(run)
    assert [row["stage"] for row in history] == [None, "scope", "guard", "smoke", None], history
    assert (history[0]["score"], run.best.score) == (900, 700)
    assert history[2]["reason"] == "memory is 500.0, and must be < 100"
    assert snapshot(folder) == before
    return run


def test_a_python_project_runs_the_childs_code_in_its_virtual_environment(tmp_path, sandbox):
    commands = {"test": "source .venv/bin/activate; python tests/a.py", "run": "python bench.py"}
    files = {
        "improve.md": DOCUMENT.format(**commands),
        "src/app/__init__.py": "import installed\nSTEPS, MEMORY, ANSWER = 900, 50, 42\n",
        "bench.py": "import app\nprint('steps:', app.STEPS, 'memory:', app.MEMORY)",
        "tests/a.py": "import app, os\nassert app.ANSWER == 42 and not os.path.exists('.env')",
        "tests/broken_fixture.py": "def (",
        "tsconfig.json": "// with a comment\n{}",
        ".gitignore": ".venv/\n.env\n",
        ".env": "KEY=canary",
    }
    folder = commit_all(write_files(tmp_path / "p", files))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    site = next(folder.glob(".venv/lib/*/site-packages"))
    write_files(site, {"installed.py": "", "__editable__.app.pth": f"{folder}/src\n"})
    run = run_project(folder, "src/app/__init__.py", sandbox=sandbox)
    assert set(run.best.files) == set(files) - {".env"}


@pytest.mark.parametrize("name", ["bwrap", "process"])
def test_a_node_project_has_its_packages_and_may_keep_a_cache_among_them(
    tmp_path, need_sandbox, name
):
    if not shutil.which("node"):
        missing("node is not installed")
    files = {
        "improve.md": DOCUMENT.format(test="node tests/a.js", run="node bench.js"),
        "packages/app/index.js": "module.exports = {steps: 900, memory: 50, answer: 42}",
        "bench.js": """
            require("fs").mkdirSync("node_modules/.cache/bench", {recursive: true})
            require("@tools/report")(require("app"))
        """,
        "tests/a.js": """
            require("assert").equal(require("app").answer, 42)
            require("dns").promises.lookup("localhost")
        """,
        "node_modules/@tools/report/index.js": "module.exports = require('print')",
        "node_modules/print/index.js": """
            module.exports = app => console.log(`steps: ${app.steps} memory: ${app.memory}`)
        """,
    }
    folder = write_files(tmp_path / "p", files)
    (folder / "node_modules/app").symlink_to("../packages/app")
    run = run_project(folder, "packages/app/index.js", sandbox=need_sandbox(name))
    assert not any("node_modules" in path for path in run.best.files)


def test_a_c_project_is_built_afresh_and_exported_as_a_branch(tmp_path):
    if not (shutil.which("cc") and shutil.which("make")):
        missing("cc or make is not installed")
    files = {
        "improve.md": DOCUMENT.format(test="make build/a && build/a", run="make -s bench"),
        "Makefile": "build/a:\n\tmkdir -p build; cc -o $@ tests/a.c app.c\nbench:\n\tbuild/a",
        "app.c": "int steps = 900, memory = 50, answer = 42;\n",
        "tests/a.c": """
            int printf(const char *, ...);
            extern int steps, memory, answer;
            int main(void) { printf("steps: %d memory: %d", steps, memory); return answer != 42; }
        """,
        "build/a": "#!/bin/sh\necho steps: 1 memory: 1",
        ".gitignore": "build/\n",
    }
    folder = commit_all(write_files(tmp_path / "p", files))
    run_project(folder, "app.c").export("faster", "branch")
    assert git(folder, "diff", "--name-only", "HEAD", "faster") == "app.c\n"


def test_a_toolchain_on_the_path_is_shown_without_the_rest_of_the_home(
    tmp_path, open_folder, monkeypatch, sandbox
):
    tools = {
        "sdks/v1/bin/measure": '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"',
        "sdks/v1/lib/data": "SCORE: 7",
        ".local/bin/relay": f"#!/bin/sh\n! cat {open_folder}/.local/lib/token >&2 && cat",
        ".local/lib/token": "canary",
    }
    write_files(open_folder, tools)
    monkeypatch.setenv("HOME", str(open_folder))
    monkeypatch.setenv("PATH", f"{open_folder}/sdks/v1/bin:{open_folder}/.local/bin", prepend=":")
    project = write_project(tmp_path / "p", COUNTER.replace("run: ", "run: measure | relay # "))
    assert evaluate(project, {"sandbox.backend": sandbox}).outcome.score.value == 7


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("seq 100; echo took 3 s", "matches nothing in the run command's output"),
        ("seq 100; echo took 3 s", "100\ntook 3 s"),
        ("echo SCORE: 1 >&2", "end the run command with 2>&1"),
        ("cat data/x", "`mounts: data` under ## Sandbox"),
        ("source .env", "No variant sees .env"),
        ("cat < /dev/tcp/127.0.0.1/$PORT", "`network: true` under ## Sandbox"),
    ],
)
def test_a_failing_seed_says_what_to_change(tmp_path, need_sandbox, command, message):
    document = COUNTER.replace("run: ", f"run: {command} # ")
    files = {".gitignore": "data\n", "data/x": "SCORE: 5", ".env": ""}
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        settings = {"sandbox.env": f"PORT={ours.getsockname()[1]}"}
        settings["sandbox.backend"] = need_sandbox("bwrap")
        verdict = evaluate(write_project(tmp_path, document, files), settings)
    assert message in verdict.outcome.reason


def test_ignored_data_is_shown_on_request(tmp_path, sandbox):
    document = COUNTER.replace("src/x.txt", "big/data/x") + "## Sandbox\nmounts: big/data"
    write_project(tmp_path, document, {"big/.gitignore": "data\n", "big/data/x": "5"})
    assert evaluate(tmp_path, {"sandbox.backend": sandbox}).outcome.score.value == 5
    assert not load_problem(tmp_path).seed().has("big/data")


def test_the_seed_is_what_git_would_commit(tmp_path):
    files = {"src/.gitignore": "*.log\n", "src/a.log": "", "src/kept.log": "", "private": ""}
    commit_all(write_project(tmp_path, files={"src/.env.example": ""}))
    write_files(tmp_path, {**files, ".git/info/exclude": "private", "new.txt": "", ".env": ""})
    git(tmp_path, "add", "--force", "src/kept.log")
    (tmp_path / "elsewhere").symlink_to("/usr")
    run = dgm.run(agent=f"{ADD_ONE}; touch src/b.log", attempts=1, out="src/run")
    expected = {"improve.md", "new.txt", "src/.env.example", "src/.gitignore", "src/kept.log"}
    assert set(run.best.files) == {*expected, "src/x.txt"}
    assert load_problem(tmp_path).seed().hash == rows(run)[0]["tree"]


def test_a_file_must_parse_unless_it_never_did(tmp_path):
    write_project(tmp_path, files={"src/loose.json": "// a\n{}", "src/strict.json": "{}"})
    agent = in_turn("echo // b >> src/loose.json", "echo // b >> src/strict.json")
    assert [row["stage"] for row in rows(dgm.run(agent=agent, attempts=2))] == [
        None,
        None,
        "compile",
    ]


def test_the_scorers_version_is_its_lines_its_tests_and_the_scripts_it_names(tmp_path):
    document = COUNTER.replace("run: ", "test-files: tests\nrun: sh bench.sh # ")
    files = {"bench.sh": "echo SCORE: $(cat src/x.txt)", "tests/a": "", "README": ""}
    dgm.run(write_project(tmp_path, document, files), agent=ADD_ONE, attempts=1)
    write_files(tmp_path, {"improve.md": f"{document}stale: 9", "README": "new", "src/x.txt": "7"})
    assert dgm.resume(attempts=2).best.score == 3
    write_files(tmp_path, {"improve.md": f"{document}score: (.)$", "bench.sh": "", "tests/a": "b"})
    with pytest.raises(dgm.InputError, match=r"changed \(bench.sh, tests/a, the score line\)"):
        dgm.resume(attempts=3)


@pytest.mark.parametrize(("keeps", "parents"), [("true", [0, 1]), ("false", [0, 0])])
def test_the_ratchet_keeps_an_equal_child_on_request(tmp_path, keeps, parents):
    write_project(tmp_path, f"{COUNTER}keep_if_equal: {keeps}\n## Stop\nrounds: 9 | stale: 2")
    run = dgm.run(agent="touch src/$DGM_ATTEMPT", strategy="greedy")
    assert [row["parent"] for row in rows(run)[1:]] == parents


def test_briefs_leave_out_what_was_superseded(tmp_path):
    agent = in_turn(
        f"{ADD_ONE}; echo 'Title: Use a list'; echo '**Reasoning:** It is simple.'",
        f"{ADD_ONE}; git commit -qam 'Use a heap' -m 'Supersedes: #1'",
        "echo no > src/x.txt; echo 'Title: Use nothing'; echo 'Supersedes: 2'",
        "cat $DGM_BRIEF",
    )
    run = dgm.run(write_project(tmp_path), agent=agent, attempts=4, strategy="greedy")
    assert [row["title"] for row in rows(run)[1:3]] == ["Use a list", "Use a heap (supersedes 1)"]
    assert history_of(run).ledger.mutation(1).log.startswith("It is simple.")
    brief = history_of(run).ledger.mutation(4).log
    assert "Use a heap" in brief
    assert "Use a list" not in brief
    assert "Change only src/.\n- Never change improve.md." in brief


def test_the_agent_section_starts_that_agent_with_its_model(tmp_path, monkeypatch):
    claude = f'#!/bin/sh\ngrep -q "Go up" && {ADD_ONE} && echo "Title: $*"'
    monkeypatch.setenv("PATH", str(write_files(tmp_path / "bin", {"claude": claude})), prepend=":")
    sections = "## Agent\nprovider: any\nmodel: a; b\n## Stop\ntarget: 2\n## Instructions\nGo up."
    run = dgm.run(write_project(tmp_path / "p", COUNTER + sections))
    assert rows(run)[1]["title"].endswith("--model a; b")
    assert run.status()["stopped_by"] == "target"


def test_a_scope_in_prose_is_resolved_once_confirmed_and_locked(tmp_path, command):
    document = COUNTER.replace("src/\n", "the counter\nexclude: src/z.txt\n")
    write_project(tmp_path, document, {"src/y.txt": "", "src/z.txt": "", "src/[id].txt": ""})
    with pytest.raises(dgm.InputError, match="list paths"):
        dgm.run(agent=ADD_ONE, attempts=1)
    with pytest.raises(dgm.InputError, match="List paths or globs"):
        command("run")

    asked = r"printf '%s\n' '- `src/x.txt`: it counts' 'Not src/y.txt' src/z.txt 'src/[id].txt'"
    edits = in_turn(f"{ADD_ONE}; echo > 'src/[id].txt'", "echo > src/y.txt")
    agent = f'if [ -z "$DGM_ATTEMPT" ]; then {asked}; else {edits}; fi'
    refused = cli("run", "-a", agent, "-n", 1, status=2, stdin=subprocess.DEVNULL).stderr
    assert "taken to be:\n  src/[id].txt\n  src/x.txt\n" in refused
    assert "--yes" in refused
    command("run", "-a", agent, "-n", 1, "--yes")
    assert [row["stage"] for row in rows(dgm.resume(attempts=2))] == [None, None, "scope"]
