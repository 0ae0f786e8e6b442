"""A problem with a bare origin, and clones that propose to it."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import dgm
from dgm.swarm.start import Swarm
from tests.support import READ_NUMBER, rows, start, write_files, write_problem


def git(folder, *arguments, given=None):
    command = ["git", "-C", str(folder), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, input=given)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class World:
    """`home` is the evaluator's clone, and `problem` the folder in it."""

    def __init__(self, scorer=READ_NUMBER, files=None, inside="", base="main", **sections):
        self.home, self.origin = Path("home").resolve(), Path("origin.git").resolve()
        self.problem, self.base = self.home / inside, base
        self.run = self.problem / ".dgm/swarm"
        write_problem(
            self.problem, scorer, {".gitignore": "scoring/\n", **(files or {})}, **sections
        )
        git(".", "init", "-q", "--bare", "-b", base, self.origin)
        git(self.home, "init", "-q", "-b", base)
        git(self.home, "remote", "add", "origin", self.origin)
        self.commit()

    def commit(self, files=None):
        """As the owner."""
        write_files(self.home, files or {})
        git(self.home, "add", "-A")
        git(self.home, "commit", "-q", "-m", "Work of the owner")
        git(self.home, "push", "-q", "origin", self.base)

    def agent(self, name="ann"):
        git(".", "clone", "-q", self.origin, name)
        return Agent(Path(name).resolve(), self.base)

    def evaluate(self, push=True, **settings):
        Swarm(self.problem, None, push, settings).evaluate(None, False)
        return self.rows()

    def rows(self):
        return rows(dgm.open_run(self.run)) if (self.run / "run.sqlite").exists() else []

    def row(self, commit):
        (row,) = [row for row in self.rows() if row["mutator"].endswith(commit)]
        return row

    def show(self, path, branch=None):
        return git(self.origin, "show", f"{branch or self.base}:{path}")

    def members(self):
        names = git(self.origin, "for-each-ref", "--format=%(refname)", "refs/heads/dgm")
        return {int(name.rpartition("/")[2]) for name in names.split()}

    @contextmanager
    def running(self, *arguments):
        """The command, which is killed at the end."""
        with start(*arguments, cwd=self.problem) as process:
            try:
                yield process
            finally:
                process.kill()


class Agent:
    def __init__(self, folder, base):
        self.folder, self.base = folder, base

    def begin(self, start=None):
        git(self.folder, "fetch", "-q", "--prune")
        git(self.folder, "checkout", "-q", "-f", "--detach", f"origin/{start or self.base}")
        return self

    def commit(self, files, message="A change"):
        """A number stands for that content of state/x.txt."""
        write_files(
            self.folder, files if isinstance(files, dict) else {"state/x.txt": f"{files}\n"}
        )
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "-q", "--allow-empty", "-m", message)
        return git(self.folder, "rev-parse", "HEAD")

    def propose(self, files, name=None, message="A change"):
        return self.push(self.commit(files, message), name)

    def push(self, commit, name=None):
        ref = name if name and name.startswith("refs/") else None
        ref = ref or f"refs/heads/proposals/{self.folder.name}/{name or commit[:8]}"
        git(self.folder, "push", "-q", "-f", "origin", f"{commit}:{ref}")
        return commit

    def forge(self, mode, name, id_):
        """Push a commit with one more entry in state/, such as git's own commands would refuse."""
        kind = {"040000": "tree", "160000": "commit"}.get(mode, "blob")
        inner = f"{git(self.folder, 'ls-tree', 'HEAD:state')}\n{mode} {kind} {id_}\t{name}\n"
        state = git(self.folder, "mktree", given=inner)
        outer = git(self.folder, "ls-tree", "HEAD")
        outer = outer.replace(git(self.folder, "rev-parse", "HEAD:state"), state)
        tree = git(self.folder, "mktree", given=outer + "\n")
        return self.push(git(self.folder, "commit-tree", "-p", "HEAD", "-m", "Forged", tree))
