import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

import dgm
from dgm.cli import app
from dgm.errors import InputError, RunError
from dgm.swarm.start import Swarm
from tests.support import strict_json, wait_until, write_files, write_problem
from tests.swarm.repositories import World, git

REJECT_ONCE = """
#!/bin/sh
if grep -q refs/heads/main && [ ! -e rejected ]; then touch rejected; exit 1; fi
"""
LINES = "a\nb\nc\nd\ne\nf\ng\n"


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_fifty_proposals_from_ten_clones_are_each_judged_once_through_every_mishap():
    world = World(search={"capacity": 50})
    write_files(world.origin, {"hooks/pre-receive": REJECT_ONCE})
    agents = [world.agent(f"agent{number}") for number in range(10)]
    watch = ("evaluate", "--push", "--poll-interval", "0.1", "--workers", "2")

    def work(rounds):
        def propose(number):
            agent, heads = agents[number], []
            for turn in rounds:
                git(agent.folder, "checkout", "-q", "--detach", "origin/main")
                heads.append(agent.propose(1 + 10 * turn + number, str(turn)))
            return heads

        with ThreadPoolExecutor(10) as pool:
            return [head for heads in pool.map(propose, range(10)) for head in heads]

    heads = work([0])
    with ThreadPoolExecutor(1) as meanwhile, world.running(*watch):
        wait_until(world.rows)
        pushed = meanwhile.submit(work, [1, 2])
        wait_until(lambda: len(world.rows()) > 5)
    heads += pushed.result()
    with world.running(*watch):
        heads += work([3])
        wait_until(lambda: len(world.rows()) == 41)
        git(agents[0].folder, "push", "-q", "origin", ":proposals/agent0/1")
        heads += work([4])[:-1]
        wait_until(lambda: len(world.rows()) == 51)
    replaced = git(agents[9].folder, "rev-parse", "HEAD")
    forced = agents[9].begin().propose(100, "4")
    command("evaluate", "--push", "--once", world.home)

    seed, *attempts = world.rows()
    assert sorted(a["mutator"][-40:] for a in attempts) == sorted([*heads, replaced, forced])
    assert sorted(a["score"] for a in attempts) == [*range(1, 51), 100]
    assert (world.origin / "rejected").exists()
    assert world.show("state/x.txt") == "100"
    assert git(world.origin, "rev-parse", "main^2") == forced
    assert world.members() == {row["id"] for row in [seed, *attempts] if row["in_archive"]}
    git(world.origin, "fsck", "--strict")
    command("verify", world.run)


def test_a_worse_proposal_stays_in_the_archive_and_parents_the_winner():
    world = World()
    ann = world.agent()
    ann.propose(5)
    world.evaluate()
    worse = ann.begin().propose(-3)
    world.evaluate()
    stone = world.row(worse)["id"]
    assert world.show("state/x.txt") == "5"
    assert world.show("state/x.txt", f"dgm/archive/{stone}") == "-3"

    winner = world.agent("bob").begin(f"dgm/archive/{stone}").propose(9)
    world.evaluate()
    assert world.row(winner)["parent"] == stone
    assert list(dgm.open_run(world.run).stepping_stones()["id"]) == [stone]
    assert world.show("state/x.txt") == "9"
    assert git(world.origin, "rev-parse", "main^2") == winner
    assert world.show("leaderboard.md").splitlines()[6].startswith("| 3 | 9 | `dgm/archive/3` |")
    assert git(world.home, "status", "--porcelain") == ""
    assert (world.home / "state/x.txt").read_text() == "0\n"


def test_what_lands_is_the_scored_tree_and_not_a_merge():
    world = World(files={"state/notes.txt": LINES})
    ann = world.agent()
    ann.propose({"state/x.txt": "1\n", "state/extra.txt": "first"}, "a")
    second = ann.begin().propose(2, "b")
    world.commit({"README.md": "The owner's."})
    world.evaluate()
    assert world.row(second)["parent"] == 0
    assert git(world.origin, "ls-tree", "--name-only", "main:state").split() == [
        "notes.txt",
        "x.txt",
    ]
    assert world.show("README.md") == "The owner's."


def test_a_proposal_from_an_evicted_variant_is_merged_onto_the_best_or_refused():
    world = World(files={"state/notes.txt": LINES}, search={"strategy": "greedy"})
    ann, bob = world.agent(), world.agent("bob")
    ann.propose({"state/x.txt": "5\n", "state/notes.txt": LINES.replace("a", "A")})
    world.evaluate()
    clean = bob.propose({"state/notes.txt": LINES.replace("g", "G")})
    git(bob.folder, "checkout", "-q", "HEAD^")
    conflicting = bob.propose(7)
    world.evaluate()
    merged, refused = world.row(clean), world.row(conflicting)
    assert (merged["parent"], merged["score"]) == (1, 5)
    files = dgm.open_run(world.run).variant(merged["id"]).files
    assert files["notes.txt"] == LINES.replace("a", "A").replace("g", "G")
    assert (refused["status"], refused["stage"]) == ("failed", "merge")
    assert "x.txt conflicts" in world.show("history.md")
    assert world.members() == {1}


def test_more_commits_on_a_judged_branch_descend_from_it_and_copies_are_duplicates():
    world = World()
    ann = world.agent()
    first = ann.propose(1, "line")
    ann.push(first, "same-head")
    world.evaluate()
    second = ann.propose(2, "line")
    copy = ann.begin().propose(0)
    assert len(world.evaluate()) == 4
    assert world.row(second)["parent"] == world.row(first)["id"]
    assert world.row(copy)["duplicate_of"] == 0


def test_a_head_that_was_seen_is_judged_after_its_branch_is_deleted():
    world = World()
    ann = world.agent()
    ann.propose(1, "a")
    later = ann.begin().propose(2, "b")
    assert len(world.evaluate(**{"stop.attempts": 1})) == 2
    git(ann.folder, "push", "-q", "origin", ":proposals/ann/b")
    world.evaluate(**{"stop.attempts": None})
    assert world.row(later)["score"] == 2


def test_without_push_only_the_clone_changes_and_a_later_push_builds_on_it():
    world = World()
    before = git(world.origin, "for-each-ref")
    Swarm(world.home, None, False, {}).score_baseline(False)
    assert git(world.origin, "for-each-ref") == before
    world.agent().propose(3)
    world.evaluate(push=False)
    assert (world.home / "state/x.txt").read_text() == "3\n"
    assert git(world.home, "status", "--porcelain") == ""
    assert (world.show("state/x.txt"), world.members()) == ("0", set())
    world.evaluate()
    assert git(world.origin, "rev-parse", "main") == git(world.home, "rev-parse", "main")


def test_uncommitted_work_is_never_overwritten():
    world = World()
    world.agent().propose(3)
    (world.home / "state/x.txt").write_text("mine")
    with pytest.raises(RunError, match="local changes"):
        world.evaluate(push=False)
    assert (world.home / "state/x.txt").read_text() == "mine"


def test_results_wait_out_a_server_that_rejects_every_push():
    world = World()
    world.agent().propose(3)
    write_files(world.origin, {"hooks/pre-receive": "#!/bin/sh\necho closed; exit 1"})
    with pytest.raises(RunError, match="closed"):
        world.evaluate()
    (world.origin / "hooks/pre-receive").unlink()
    assert len(world.evaluate()) == 2
    assert world.show("state/x.txt") == "3"


def test_an_unscored_change_to_the_base_branch_is_undone():
    world = World()
    world.evaluate()
    ann = world.agent()
    ann.push(ann.commit(50), "refs/heads/main")
    git(ann.folder, "push", "-q", "origin", ":dgm/archive/0")
    world.evaluate()
    assert (world.show("state/x.txt"), world.members()) == ("0", {0})


def test_a_problem_in_a_subfolder_with_its_own_branch_names():
    names = {"base_branch": "trunk", "proposal_pattern": "ideas/*"}
    world = World(inside="tasks/one", base="trunk", git=names)
    ann = world.agent()
    ann.propose({"tasks/one/state/x.txt": "4\n"}, "refs/heads/ideas/four")
    ann.propose({"tasks/one/state/x.txt": "8\n"})
    assert len(world.evaluate()) == 2
    assert world.show("tasks/one/state/x.txt") == "4"
    assert "ideas/four" in world.show("tasks/one/history.md")


def test_the_documented_agent_proposes_and_every_reader_takes_the_run():
    manual = (Path(__file__).parents[2] / "docs/how-to/swarm.md").read_text()
    script = re.search(r"```sh\n(#!/bin/sh\n.*?)```", manual, re.DOTALL)[1]
    assert len(script.splitlines()) == 10
    world = World()
    command("evaluate", "--baseline-only", "--push", world.home)
    agent = ["sh", "-c", script, "agent", "sh", "-c", "echo 7 > state/x.txt"]
    subprocess.run(agent, cwd=world.agent().folder, check=True)
    assert [(row["parent"], row["score"]) for row in world.evaluate()] == [(None, 0), (0, 7)]

    status = strict_json(command("status", "--json", world.run))
    assert (status["state"], status["best"]["score"]) == ("finished", 7)
    command("export", world.run, "--to", "winner")
    assert Path("winner/x.txt").read_text() == "7\n"
    command("report", world.run, "-o", "report.html")
    with pytest.raises(InputError, match="dgm evaluate"):
        dgm.resume(world.run)


def test_a_problem_that_is_not_ready_for_a_swarm_is_told_why(monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd()))
    with pytest.raises(InputError, match="not in a git repository"):
        Swarm(write_problem("loose"), None, True, {})
    world = World(files={"state/x.txt": "no number"})
    with pytest.raises(InputError, match="the seed fails"):
        world.evaluate()
    assert not world.run.exists()
    git(world.origin, "branch", "-m", "main", "other")
    with pytest.raises(InputError, match="origin has no branch main"):
        world.evaluate()
    git(world.home, "remote", "remove", "origin")
    with pytest.raises(InputError, match="git remote add origin"):
        world.evaluate()
