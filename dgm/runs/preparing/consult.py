"""Puts one task, which is no mutation, to a problem's agent or model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from archive.records import Failure
from archive.tree import Tree
from dgm.errors import InputError, RunError
from dgm.execution.local import LocalRunner
from dgm.mutators import briefs
from dgm.mutators.edits import Editor
from dgm.mutators.replies import BadReply
from dgm.text import fenced


@dataclass(frozen=True)
class Consultation:
    """What was said, and the project as it was left."""

    text: str
    tree: Tree


def consult(
    runner: LocalRunner,
    tree: Tree,
    task: str,
    shown: Iterable[str] = (),
    may_write: Callable[[str], bool] | None = None,
) -> Consultation:
    """An agent reads what it likes. A model is given the list of files, and the `shown` ones."""
    mutator = runner.problem.settings.mutator
    chosen = mutator.mix[0] if mutator.mix else mutator
    if chosen.agent:
        child = runner.agent(chosen.agent).work(tree, {briefs.BRIEF: task}, {})
        if isinstance(child.outcome, Failure):
            raise RunError(child.outcome.reason)
        return Consultation(child.log, child.outcome)
    if not chosen.model:
        raise InputError("this needs an agent or a model; pass `-a COMMAND` or `--model NAME`")
    prompt = _with_files(task, tree, shown, mutator.prompt_size)
    if may_write:
        prompt += "\n\nGive each new file as its path on a line, and then its text in a code block."
    messages = [{"role": "user", "content": prompt}]
    text = runner.models.get(chosen).ask(0, "set up", messages).text
    try:
        return Consultation(text, Editor(tree, "", may_write).apply(text)[0] if may_write else tree)
    except BadReply as fault:
        raise RunError(f"the model's reply cannot be used: {fault}") from None


def _with_files(task: str, tree: Tree, shown: Iterable[str], size: int) -> str:
    listing = "\n".join(path for path, _ in tree.files())[: size // 2]
    prompt = f"{task}\n\nThe project's files:\n\n{fenced(listing)}"
    for path in shown:
        if (file := tree.get(path)) and b"\0" not in file.data:
            part = f"\n\n{path}\n{fenced(file.text)}"
            prompt += part if len(prompt) + len(part) <= size else ""
    return prompt
