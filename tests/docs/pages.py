"""Reads a page of the docs, and does what its code blocks say. CONTRIBUTING.md has the rules."""

import os
import re
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml
from markdown_it import MarkdownIt

from dgm.settings.schema import Settings

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted(str(path.relative_to(DOCS)) for path in DOCS.rglob("*.md"))


@dataclass(frozen=True)
class Block:
    """`file` is the block's title, and `remark` is the HTML comment just before it."""

    language: str
    text: str
    file: str | None
    remark: str


def read(page):
    tokens = MarkdownIt().parse((DOCS / page).read_text())
    for before, token in zip([None, *tokens], tokens, strict=False):
        assert token.type != "code_block", f"{page}: fence this block:\n{token.content}"
        if token.type == "fence":
            title = re.search(r'title="(.+)"', token.info)
            remark = re.fullmatch(r"<!-- (.+) -->\s*", before.content, re.DOTALL)
            language = token.info.partition(" ")[0]
            yield Block(language, token.content, title and title[1], remark[1] if remark else "")


def blocks(page, language):
    return [block.text for block in read(page) if block.language == language]


@dataclass
class Reader:
    """One who follows a page, in one shell and one Python."""

    env: dict[str, str]
    names: dict[str, object] = field(default_factory=dict)
    printed: list[str] = field(default_factory=list)

    def do(self, block):
        if block.remark.startswith("not run: "):
            return
        if block.remark == "printed":
            self.find(block.text)
        elif block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text)
        elif block.language == "sh":
            self.shell(block.text)
        elif block.language == "python":
            with redirect_stdout(StringIO()) as output:
                exec(block.text, self.names)
            self.printed.append(output.getvalue())
        elif block.language == "yaml":
            given = yaml.safe_load(block.text)
            score = {"direction": "minimize", **given.get("score", {})}
            Settings.parse({"name": "sample", **given, "score": score})

    def shell(self, script):
        with NamedTemporaryFile("r") as kept:
            command = ["bash", "-eo", "pipefail", "-c", f"exec 2>&1\n{script}env -0 > {kept.name}"]
            done = subprocess.run(command, env=self.env, input="", capture_output=True, text=True)
            assert done.returncode == 0, f"{script}\n{done.stdout}"
            self.env = dict(pair.split("=", 1) for pair in kept.read().split("\0")[:-1])
        os.chdir(self.env["PWD"])
        self.printed.append(done.stdout)

    def find(self, quoted):
        """In the last block's output. Spacing does not count, and `...` stands for anything."""
        parts = (re.escape(" ".join(part.split())) for part in quoted.split("..."))
        assert re.search(".*".join(parts), " ".join(self.printed[-1].split())), self.printed[-1]


def follow(page, **env):
    """Do all that the page says, from the current folder, and give the `Reader`."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    reader = Reader({**os.environ, "PATH": path, "HOME": os.getcwd(), **env})
    with chdir("."):
        for block in read(page):
            reader.do(block)
    return reader
