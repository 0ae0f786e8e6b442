"""The gate's stage `same`, at which a command must print for a variant what it did for the seed."""

from __future__ import annotations

import os
from threading import Lock

from archive.records import Failure
from dgm.errors import InputError
from dgm.evaluation.variant_box import VariantBox
from viability.limits import format_size

STAGE = "same"
MAX_OUTPUT = 16 << 20
_AROUND = 40
"""A failure's reason shows up to this many bytes on each side of the first difference."""


class SameOutput:
    """Compares variants with the seed, which must be the first that it is asked to check."""

    def __init__(self, command: str) -> None:
        self._command, self._expected, self._lock = command, b"", Lock()

    def check(self, variant: VariantBox) -> Failure | None:
        """Run the command in a box that has passed the earlier stages, and compare its output."""
        printed = self._printed(variant)
        if isinstance(printed, Failure):
            return printed
        with self._lock:
            if not self._expected:
                return self._learn(variant, printed)
        if printed == self._expected:
            return None
        found = first_difference(self._expected, printed)
        return Failure(STAGE, f"`{self._command}` must print what it does for the seed, {found}")

    def _learn(self, seed: VariantBox, printed: bytes) -> Failure | None:
        """Take the seed's output as the right one, if a second run prints it too."""
        if not printed.strip():
            raise InputError(
                f"same: `{self._command}` prints nothing for the seed, so it would check nothing. "
                "Have it print the program's results on standard output."
            )
        if isinstance(again := self._printed(seed), Failure):
            return again
        if again != printed:
            raise InputError(
                f"same: `{self._command}` must print the same each time that it runs on the seed, "
                f"{first_difference(printed, again)}. Have it print no times or addresses, and "
                "draw random inputs from $DGM_SEED."
            )
        self._expected = printed
        return None

    def _printed(self, variant: VariantBox) -> bytes | Failure:
        problem, workspace = variant.problem, variant.workspace
        argv, env = [problem.shell, "-c", self._command], variant.gate_env
        with workspace.start(argv, env, problem.settings.gate.timeout, MAX_OUTPUT) as running:
            outcome = workspace.finish(running)
        variant.kept.undo()
        if not outcome.ok:
            return Failure(STAGE, outcome.explain("the same command"))
        if running.printed is None:
            limit = f"more than the limit of {format_size(MAX_OUTPUT)}"
            fix = "" if self._expected else "; have it print less, or a hash of each result"
            return Failure(STAGE, f"`{self._command}` prints {limit}{fix}")
        # A sandbox that cannot move folders gives each box another path.
        own, usual = os.fsencode(workspace.box.workdir), os.fsencode(problem.folder)
        return running.printed.replace(own, usual)


def first_difference(expected: bytes, found: bytes) -> str:
    """Say where two unequal outputs first differ, as the end of a sentence that demands a match."""
    pairs = enumerate(zip(expected, found, strict=False))
    at = next((place for place, (a, b) in pairs if a != b), min(len(expected), len(found)))
    start, line = max(expected.rfind(b"\n", 0, at) + 1, at - _AROUND), expected.count(b"\n", 0, at)

    def excerpt(output: bytes) -> str:
        end = min(output.find(b"\n", at) + 1 or len(output), at + _AROUND)
        return repr(output[start:end])[1:] if output[start:end] else "the end of the output"

    return f"but line {line + 1} has {excerpt(found)} in place of {excerpt(expected)}"
