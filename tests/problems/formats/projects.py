"""Small projects with an improve.md."""

import subprocess

from tests.support import write_files

COUNTER = """
# autoimprove: counter
## Change
scope: src/
## Check
run: echo "SCORE: $(cat src/x.txt)"
goal: higher
"""
ADD_ONE = "echo $(( $(cat src/x.txt) + 1 )) > src/x.txt"


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_project(folder, document=COUNTER, files=None):
    """By default, a number in src/x.txt to raise."""
    return write_files(folder, {"improve.md": document, "src/x.txt": "1\n", **(files or {})})


def commit_all(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Start")
    return folder


def in_turn(*edits):
    """An agent that makes the next of these edits in each attempt."""
    cases = "\n".join(f"{number}) {edit};;" for number, edit in enumerate(edits, 1))
    return f"case $DGM_ATTEMPT in {cases} esac"


def snapshot(folder):
    files = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file()}
