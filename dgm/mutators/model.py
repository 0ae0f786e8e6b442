"""A language model as the mutator. What it gets wrong goes back to it, a few times."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from archive.records import Failure, Purpose
from archive.tree import Tree
from dgm.engine.jobs import Child, MutationJob, TrialJob
from dgm.models.answers import Answer, Fault
from dgm.models.meter import OverBudget
from dgm.models.model import Model, Refused
from dgm.mutators.descriptions import description
from dgm.mutators.edits import Editor
from dgm.mutators.fragments import only_docstrings_differ
from dgm.mutators.prompts import NoRoom, Prompter, stable_length
from dgm.mutators.replies import BadReply
from dgm.problems.problem import Problem

CLOSING_LINES = 4
"""Where a lesson is looked for. Further up, such a line may belong to a file."""
_AGAIN = "That did not work: {}\n\nThe files are still as first shown. Give all the edits again."


class ModelMutator:
    def __init__(
        self, model: Model, problem: Problem, admit: Callable[[TrialJob], Failure | None]
    ) -> None:
        self._model, self._problem, self._admit = model, problem, admit
        self._prompter = Prompter(problem)

    def mutate(self, job: MutationJob) -> Child:
        """If the repairs or the budget run out, the last try stands, and fails as it must."""
        prompts = self._prompts(job)
        messages = [_said("user", next(prompts))]
        child, complaints, closing = None, list[str](), list[str]()
        for repairs_left in range(self._problem.settings.mutator.repairs, -1, -1):
            try:
                answer = self._ask(job, messages, prompts)
            except Refused as refusal:
                if not refusal.for_its_content:
                    raise
                child = child or Child(Failure("mutate", str(refusal)))
                break
            except OverBudget:
                if child is None:
                    raise
                break
            if answer.declined:
                child = child or Child(Failure("mutate", answer.declined))
                break
            child = self._child(answer, job.parent, child)
            closing += answer.text.rstrip().splitlines()[-CLOSING_LINES:]
            if not (repairs_left and (complaint := self._complaint(job, child.outcome))):
                break
            complaints.append(f"sent back: {complaint}")
            messages += [
                _said("assistant", answer.text or "(nothing)"),
                _said("user", _AGAIN.format(complaint)),
            ]
        assert child
        title, _, lesson = description(child.title, "\n".join(closing))
        return Child(child.outcome, title, "\n".join(complaints), lesson)

    def _ask(
        self, job: MutationJob, messages: list[dict[str, str]], prompts: Iterator[str]
    ) -> Answer:
        """While the server finds the conversation too long, its prompt gives way to a shorter."""
        while True:
            stable = stable_length(messages[0]["content"])
            try:
                return self._model.ask(job.attempt, "mutate", messages, stable)
            except Refused as refusal:
                is_too_long = refusal.answer.fault is Fault.TOO_LONG
                if not (is_too_long and (shorter := next(prompts, None))):
                    raise
                messages[0] = _said("user", shorter)

    def _prompts(self, job: MutationJob) -> Iterator[str]:
        """The full prompt, and then ever shorter ones."""
        assert job.brief, "the engine briefs every mutator of a problem"
        yield (last := self._prompter.prompt(job.parent, job.brief, job.seed))
        prompter = self._prompter.smaller()
        with suppress(NoRoom):
            while prompter:
                if len(prompt := prompter.prompt(job.parent, job.brief, job.seed)) < len(last):
                    yield (last := prompt)
                prompter = prompter.smaller()

    def _child(self, answer: Answer, parent: Tree, last: Child | None) -> Child:
        if answer.cut_off:
            return Child(Failure("edit", "the reply was cut off at the token limit; be briefer"))
        if not answer.text.strip():
            return Child(Failure("edit", "the reply was empty"))
        try:
            tree, title = self._editor(parent).apply(answer.text)
        except BadReply as fault:
            # Whatever it is told, a model may mend its own last version instead.
            with suppress(BadReply):
                if last and isinstance(last.outcome, Tree):
                    return Child(self._editor(last.outcome).apply(answer.text)[0], last.title)
            return Child(Failure("edit", str(fault)))
        if tree.hash == parent.hash:
            return Child(Failure("edit", "the edits changed nothing"), title)
        return Child(tree, title)

    def _complaint(self, job: MutationJob, made: Tree | Failure) -> str | None:
        if isinstance(made, Failure):
            return made.reason
        if only_docstrings_differ(job.parent, made):
            return "only a docstring changed"
        check = TrialJob(job.attempt, made, job.parent, Purpose.SEARCH, 0, job.seed)
        failure = self._admit(check)
        return f"the {failure.stage} check failed: {failure.reason}" if failure else None

    def _editor(self, tree: Tree) -> Editor:
        return Editor(tree, self._prompter.prefix, self._problem.scope.is_mutable)


def _said(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}
