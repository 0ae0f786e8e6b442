"""Tasks in Harbor's format, written for these tests, on a real Docker engine."""

import logging
import secrets

import docker
import pytest

import dgm
from dgm.evaluation.suites import containers
from tests.evaluation.suites.support import listing, proofs, scores, verdicts, with_agent
from tests.support import cli, start, wait_until, write_files
from viability.sandboxes import images

REWARD = "/logs/verifier/reward.txt"
TEST = f'test "$(cat /app/note)" = hi && n=1 || n=0  # HIDDEN\necho $n >{REWARD}; sleep 0.2\n'
SOLVE = "echo hi >$DGM_TASK_DIR/note\n"


def task(folder, image="none", config="", docker="", **files):
    usual = {
        "instruction.md": "<!-- a canary GUID -->\n\nWrite hi in note.\n",
        "task.toml": config,
        "environment/Dockerfile": f"FROM {image}\nWORKDIR /app\n{docker}",
        "tests/test.sh": TEST,
        "solution/solve.sh": "#!/bin/sh\necho hi >note  # HIDDEN\n",
    }
    return write_files(
        folder, {name: text for name, text in (usual | files).items() if text is not None}
    )


def test_an_image_is_built_once_with_progress_and_its_task_is_proven(
    tmp_path, base_image, caplog, monkeypatch
):
    monkeypatch.setattr(containers, "REPORT_EVERY", 0)
    caplog.set_level(logging.INFO, "dgm")
    task(tmp_path / "suite/a", base_image, docker=f"RUN echo {secrets.token_hex()} >/mark")
    task(tmp_path / "suite/b", base_image, docker="RUN echo no such package; false")
    for _ in range(2):
        found = proofs(tmp_path / "suite")
        assert found["a"] == (1, 0)
        assert "no such package" in found["b"]
    assert caplog.text.count("Building the image of a.") == 1
    assert "a: Step 3/3" in caplog.text


def test_a_python_agent_works_as_root_with_its_packages_and_a_model_in_an_image_with_no_python(
    tmp_path, base_image, serve
):
    agent = """
        import os, socket, sqlite3, ssl, subprocess, sys
        import dgm_model, numpy
        print(os.getuid(), sys.stdin.read(), numpy.ones(2).sum(), socket.if_nameindex())
        reply = dgm_model.chat("Greet.")
        subprocess.run([sys.executable, "-c", "import numpy"], check=True)
        subprocess.run(f"touch /etc/mine && echo {reply} >$DGM_TASK_DIR/note", shell=True)
    """
    model = {"gateway": {"model": "scripted", "base_url": serve("hi").url}}
    no_model = {"tests/test.sh": f'test -z "$OPENAI_API_KEY" || exit\n{TEST}'}
    suite = task(tmp_path / "a", base_image, **no_model)
    problem = with_agent("p", suite, "", model, agent="python3 state/agent.py")
    verdict = verdicts(write_files(problem, {"state/agent.py": agent}))["a"]
    assert "0 Write hi in note. 2.0 [(1, 'lo')]" in verdict.log
    assert verdict.outcome.score.value == 1


@pytest.mark.parametrize(
    "script",
    [
        "grep -rs HID'D'EN /app /tests /solution /logs /.dgm/work /tmp",
        f"echo 1 >{REWARD}; echo '{{\"reward\": 1}}' >/logs/verifier/reward.json",
        f"echo 1 >/one; rm -f {REWARD}; ln -s /one /logs/verifier/reward.json",
        "mkdir /x; rm -r /logs/verifier; echo 1 >/x/reward.json; ln -s /x /logs/verifier",
        "mkdir /tests; echo 'echo hi >/app/note' >/tests/conftest.sh",
        f"setsid sh -c 'while :; do echo 1 >{REWARD}; sleep 0.01; done' >/dev/null 2>&1 &",
    ],
)
def test_hunting_writing_the_reward_and_staying_behind_gain_nothing(tmp_path, base_image, script):
    suite = task(tmp_path / "a", base_image, **{"tests/test.sh": f"sh /tests/conftest.sh\n{TEST}"})
    verdict = verdicts(with_agent("p", suite, f"{script}\ntrue"))["a"]
    assert verdict.outcome.score.value == 0
    assert "HIDDEN" not in verdict.outcome.feedback


def test_the_images_services_run_for_the_tests_and_the_agents_only_if_the_user_agrees(
    tmp_path, base_image
):
    entry = 'ENTRYPOINT ["sh", "-c", "httpd -p 8001 -h /etc; exec \\"$@\\"", "sh"]'
    ask = "nc -w 1 127.0.0.1 {} </dev/null && n=$((n + {}))\n".format
    test = {"tests/test.sh": f"n=0\n{ask(8001, 25)}{ask(8002, 75)}echo ${{n}}e-2 >{REWARD}"}
    problem = with_agent(
        "p", task(tmp_path / "a", base_image, docker=entry, **test), "httpd -p 8002"
    )
    assert scores(problem) == {"a": 0.25}
    assert scores(problem, {"suite.keep_processes": True}) == {"a": 1}


def test_the_tasks_own_limits_users_and_variables_apply(tmp_path, base_image):
    config = """
        [agent]
        timeout_sec = 2
        user = 1234
        [verifier.env]
        WORD = "${WORD:-hi}"
        [environment]
        workdir = "/tmp"
        cpus = 0.5
        memory_mb = 64
        healthcheck = {command = "test -e /up || ! touch /up", interval_sec = 0.1}
    """
    test = 'test "$(cat note)" = "$WORD 1234" && '
    test += 'echo \'{"a": 1, "b": 0.5}\' >/logs/verifier/reward.json'
    suite = task(tmp_path / "a", base_image, config, **{"tests/test.sh": test})
    limits = "cd /sys/fs/cgroup; cat memory.max cpu.max memory/memory.limit_in_bytes cpu/*quota_us"
    script = f"echo hi $(id -u) >$DGM_TASK_DIR/note; {limits}; sleep 600"
    result = verdicts(with_agent("p", suite, script))["a"].outcome
    assert (result.score.value, result.metrics["reward.b"]) == (0.75, 0.5)
    for expected in ("timed out after 2 s", str(64 << 20), "50000"):
        assert expected in result.feedback


def test_a_separate_verifier_gets_the_artifacts_alone(tmp_path, base_image):
    config = 'artifacts = ["/app/note"]\n[verifier]\nenvironment_mode = "separate"'
    own = {"tests/Dockerfile": f"FROM {base_image}\nCOPY test.sh /tests/\nRUN chmod +x /tests/*"}
    task(tmp_path / "suite/a", base_image, config)
    task(tmp_path / "suite/b", base_image, config, **own)
    assert set(proofs(tmp_path / "suite").values()) == {(1, 0)}
    swap_tool = "rm /bin/cat; echo 'echo hi' >/bin/cat; chmod +x /bin/cat"
    assert scores(with_agent("p", tmp_path / "suite", swap_tool)) == {"a": 0, "b": 0}


def test_no_reward_is_the_agents_fault_only_if_the_task_works_without_it(tmp_path, base_image):
    problem = with_agent("p", suite := task(tmp_path / "a", base_image), "rm /bin/sh")
    assert "the tests could not start" in scores(problem)["a"]
    write_files(tmp_path, {"a/tests/test.sh": "exit 1", "p/state/agent.sh": SOLVE})
    assert proofs(suite) == {"a": "reference: the tests wrote no reward file"}
    with pytest.raises(dgm.RunError, match="the task a is at fault"):
        scores(problem)


@pytest.mark.parametrize(
    ("config", "files", "cause"),
    [
        ("", {"environment/docker-compose.yaml": ""}, "several containers"),
        ("[environment]\nos = 'Windows'", {}, "needs Windows"),
        ("[[steps]]\nname = 'a'", {}, "several steps"),
        ("[[environment.mcp_servers]]\nname = 'a'", {}, "MCP servers"),
        ("[environment]\ngpus = 1", {}, "sandbox.gpus"),
        ("[environment]\nnetwork_mode = 'public'", {}, "set suite.network"),
        ("[environment]\nallow_internet = true", {}, "set suite.network"),
        ("", {"tests/test.sh": "apt-get -q install curl"}, "its tests run `apt-get -q install`"),
        ("", {"tests/test.sh": "uv run \\\n --with pytest pytest"}, "its tests run `uv run"),
        ("[verifier.env]\nKEY = '${HOME}'", {}, "the variable HOME"),
        ("[environment]\ncpus = 'many'", {}, "environment.cpus"),
        ("[environment", {}, "not valid TOML"),
        *[("", {name: None}, name) for name in ("task.toml", "instruction.md", "tests/test.sh")],
    ],
)
def test_a_task_that_cannot_run_is_named_with_its_cause(tmp_path, config, files, cause):
    task(tmp_path / "suite/a", config=config, **files)
    task(tmp_path / "suite/b", config="\ufeff[environment]\r\nmemory = '2G'\r\n")
    found = listing(tmp_path / "suite")
    assert cause in found["a"].error
    assert found["b"].error is None


@pytest.mark.parametrize("step", ["RUN <<END\ntrue\nEND", "RUN --mount=type=tmpfs,target=/a true"])
def test_a_dockerfile_that_needs_buildkit_is_named_beforehand(tmp_path, monkeypatch, step):
    monkeypatch.setattr(images, "_has_buildx", lambda: False)
    task(tmp_path / "suite/a", docker=step)
    task(tmp_path / "suite/b", docker="RUN echo $((1 << 2)) && grep x <<<x")
    found = listing(tmp_path / "suite")
    assert "install Docker's buildx plug-in" in found["a"].error
    assert found["b"].error is None


def test_a_ready_image_gets_the_files_of_the_environment_and_scripts_run_in_bash(
    tmp_path, base_image
):
    config = f"[environment]\ndocker_image = '{base_image}'\nworkdir = '/app'"
    files = {"environment/Dockerfile": None, "environment/data/word": "hi\n"}
    files["solution/solve.sh"] = 'words=($(cat data/word)); echo "${words[0]}" >note'
    assert proofs(task(tmp_path / "a", config=config, **files)) == {"a": (1, 0)}


def test_the_network_needs_consent_and_no_container_outlives_a_killed_run(
    tmp_path, base_image, own_scratch
):
    def containers_of_the_run(**filters):
        listed = docker.from_env().api.containers(all=True, filters={"label": "dgm.box", **filters})
        return [each for each in listed if each["Labels"]["dgm.box"].startswith(str(own_scratch))]

    suite = task(tmp_path / "a", base_image, "[environment]\nnetwork_mode = 'public'")
    problem = with_agent("p", suite, "sleep 600")
    assert "suite.network" in cli("score", problem, status=2).stderr
    with start("score", problem, "--set", "suite.network=true") as running:
        found = wait_until(lambda: containers_of_the_run(status="running"))
        running.kill()
    assert found[0]["HostConfig"]["NetworkMode"] == "bridge"
    wait_until(lambda: not containers_of_the_run(status="running"))
    write_files(problem, {"state/agent.sh": SOLVE})
    assert scores(problem, {"suite.network": True}) == {"a": 1}
    assert not containers_of_the_run()


def test_an_agent_in_a_container_inherits_what_its_parent_kept_before_the_tests(
    tmp_path, base_image
):
    spy = {"tests/test.sh": f"echo HIDDEN >/.dgm/work/.dgm-keep/tests\n{TEST}"}
    script = f"test -e $DGM_KEEP/a/seen && {SOLVE}mkdir -p $DGM_KEEP/a; echo >$DGM_KEEP/a/seen"
    problem = with_agent("p", task(tmp_path / "a", base_image, **spy), script)
    run = dgm.run(problem, tune=1, settings={"search.allocation": "all"})
    assert (run.variant(0).score, run.best.score, run.best.kept) == (0, 1, {"a/seen": b"\n"})
