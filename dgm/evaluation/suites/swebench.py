"""SWE-bench instances. The `swebench` package writes their test scripts and grades the logs."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

from archive.records import Failure
from dgm.evaluation.suites.containers import Environment, Image, built_agent, open_container
from dgm.evaluation.suites.records import Record
from dgm.evaluation.suites.task import Graded, Solver, Task
from dgm.evaluation.variant_box import VariantBox
from dgm.settings.schema import Settings
from viability.faults import MachineFault, Unavailable
from viability.running import Outcome

REPOSITORY = "/testbed"
TEST_SECONDS, GIT_SECONDS = 1800, 300
_NEEDED = ("eval_script", "log_parser", "FAIL_TO_PASS", "PASS_TO_PASS")
_SNAPSHOT = """\
index=$(mktemp) && { cp .git/index "$index" || rm "$index"; } &&
export GIT_INDEX_FILE="$index" && git -c safe.directory='*' add --all &&
git -c safe.directory='*' write-tree"""
"""Names the files as they are, new ones too, and leaves the repository's own index alone."""
_DIFF = "git -c safe.directory='*' diff-tree --patch --binary {} $({}) > /.dgm/patch"
_APPLY = "git apply /.dgm/patch || patch --batch --forward --fuzz=5 -p1 -i /.dgm/patch"
MAX_PATCH = 64 << 20


@dataclass(frozen=True)
class Instance(Task):
    fields: Mapping[str, Any]

    @property
    def has_reference(self) -> bool:
        return bool(self.fields.get("patch"))

    def obstacle(self, settings: Settings) -> str | None:
        if lacking := [name for name in _NEEDED if self.fields.get(name) in (None, "")]:
            return f"it has no `{lacking[0]}`; use the data set that goes with swebench 5"
        if re.search(r"\bpath\b", json.dumps(self.fields.get("image_assets"))):
            return "its tests need pictures from the web (`image_assets`)"
        if not _has_swebench():
            return "the swebench package must be installed (the extra `swebench`)"
        return None

    @cached_property
    def _image(self) -> Image:
        usual = f"swebench/sweb.eval.x86_64.{self.fields['instance_id']}:latest"
        return Image(self.fields.get("image") or usual.replace("__", "_1776_").lower())

    @cached_property
    def _spec(self) -> Any:
        from swebench.harness.log_parsers import PARSER_REGISTRY
        from swebench.harness.utils import make_test_spec

        given = {name: value for name, value in self.fields.items() if value is not None}
        if given["log_parser"] not in PARSER_REGISTRY:
            raise Unavailable(f"swebench has no log parser {given['log_parser']!r}")
        usual = {"image": "", "repo": "", "version": "", "eval_type": "pass_and_fail"}
        try:
            return make_test_spec(usual | given)
        except (ValueError, AttributeError) as error:
            raise Unavailable(f"swebench cannot read it: {error}") from error

    def prepare(self, variant: VariantBox) -> None:
        if self._spec:
            self._image.get(variant, self.id)

    def trial(self, variant: VariantBox, solver: Solver) -> Graded | Failure:
        if solver is not Solver.AGENT:
            patch = str(self.fields["patch"]) if solver is Solver.REFERENCE else ""
            return Graded(self._tested(patch.encode(errors="replace"), variant))
        worked = self._worked_on(variant)
        if isinstance(worked, Failure):
            return worked
        return Graded(self._tested(worked[0], variant) if worked[0] else 0.0, worked[1])

    def _worked_on(self, variant: VariantBox) -> tuple[bytes, Outcome] | Failure:
        """The agent's patch. It never has the network, where the real fix is published."""
        if isinstance(work := built_agent(variant), Failure):
            return work
        environment = Environment(self._image, workdir=REPOSITORY)
        with open_container(variant, self.id, environment, work) as container:
            if not (before := container.shell(_SNAPSHOT, GIT_SECONDS)).ok:
                raise MachineFault(before.explain(f"git, in the image of {self.id},"))
            agent, diff = container.agent(self.text), _DIFF.format(before.stdout.strip(), _SNAPSHOT)
            try:
                container.box.restart()
                compared = container.shell(diff, GIT_SECONDS)
                patch = container.box.read("/.dgm/patch", MAX_PATCH) if compared.ok else None
            except MachineFault:
                if not container.box.engine_answers():
                    raise
                patch = None
        if patch is None:
            return Failure(
                "score", "the agent left no repository to take a patch from, or too large a patch"
            )
        variant.log.add(b"--- the patch\n%b\n" % patch)
        return patch, agent

    def _tested(self, patch: bytes, variant: VariantBox) -> float:
        from swebench.harness.grading import get_eval_report

        network = variant.problem.settings.suite.network
        environment = Environment(self._image, network, workdir=REPOSITORY)
        with open_container(variant, self.id, environment) as container:
            script = self._spec.eval_script.encode(errors="replace")
            container.box.write({"/.dgm/patch": patch, "/.dgm/eval.sh": script})
            if patch and not (applied := container.shell(_APPLY, GIT_SECONDS, user="root")).ok:
                variant.record("the patch does not apply", applied)
                return 0.0
            tested = container.shell("/bin/bash /.dgm/eval.sh 2>&1", TEST_SECONDS, user="root")
        variant.record(f"the tests {tested.cause}", tested)
        with variant.boxes.scratch.folder() as folder:
            (folder / "log").write_text(tested.stdout, errors="replace")
            prediction = {"instance_id": self.id, "model_patch": ""}
            report = get_eval_report(self._spec, prediction, folder / "log", False)
        return float(report[self.id]["resolved"] and not tested.breach)


def read(record: Record) -> Instance:
    return Instance(record.text("instance_id"), record.text("problem_statement"), record.fields)


@cache
def _has_swebench() -> bool:
    return find_spec("swebench") is not None
