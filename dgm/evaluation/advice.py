"""Says what a command of the user's misses in the sandbox, and which setting supplies it."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import site
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from dgm.problems.problem import Problem
from dgm.problems.scripts import MAX_BYTES, MAX_FILES, programs_in, variables_in
from dgm.problems.tools import runs_in_image, toolchains
from viability.paths import outermost, within
from viability.sandbox import Policy
from viability.sandboxes.toolchain import base_environment, readable_paths

_OFFLINE = re.compile(
    r"(?i)network is unreachable|name resolution|could not resolve|getaddrinfo|connection refused"
    r"|ECONNREFUSED|EAI_AGAIN|ENETUNREACH|connect EACCES|urlopen error|failed to connect"
    r"|couldn't (connect|reach)|connection ?error|socket\.py|GOPROXY=off|--offline|dial tcp"
)
_NO_MODULE = re.compile(r"No module named '?([\w-]+)")
_NO_PROGRAM = re.compile(
    r"([\w.+-]+): (?:command )?not found|No such file or directory: '([\w+-]+)'"
    r"|make(?:\[\d+\])?: ([\w.+-]+): No such file|spawn(?:Sync)? ([\w.+-]+) ENOENT"
    r"|[`'\"]?([\w.+-]+)[`'\"]? (?:executable|compiler|binary) (?:was |is )?not found"
    r"|[`'\"]?([\w.+-]+)[`'\"]? (?:was |is )?not (?:installed|(?:found )?[io]n (?:the )?PATH)"
    r"|`([\w.+-]+)` not found|(?:tool|program|command|executable) not found: ([\w.+-]+)"
)
_NO_INSTALLATION = re.compile(r"(?i)(?:could not|cannot|can't) find (?:an? |the )?([\w-]+) install")
_NO_FILE = re.compile(r"No such file or directory: '(/[^']+)'")
_NO_KEY = re.compile(r"(?i)api[_ ]key|OPENAI_BASE_URL|gateway is not open")
_PATH = re.compile(
    r"""(?<![\w./])(?:~|\$HOME|\$\{HOME\}|\.\.)?/(?!/)[^\s'"`:,;()<>\[\]|]{1,1000}"""
)
_PRIVATE = re.compile(
    r"(?i)/\.(ssh|aws|gnupg|netrc|env)|token|credential|secret|^/(proc|sys|dev|run)\b"
)
_TIMED = {"score": ("scoring", "run command"), "gate": ("compile command", "smoke test")}
_PACKAGES = {"shinka": "shinka-evolve", "sklearn": "scikit-learn", "yaml": "PyYAML"}
_NEVER_MISSED = re.compile(
    r"PATH|(OLD)?PWD|SHELL|SHLVL|LOGNAME|HOSTNAME|(COLOR)?TERM|COLUMNS|LINES|LC_\w+|(NO|FORCE)_COLOR"
    r"|VIRTUAL_ENV|CUDA_VISIBLE_DEVICES|PYTEST_\w+|DGM_\w+|(OPENAI|ANTHROPIC)_(API_KEY|BASE_URL)"
)


@dataclass(frozen=True)
class Advice:
    """`settings` only show more of this machine to the seed, so they are safe to try."""

    text: str
    settings: Mapping[str, Any] = field(default_factory=dict)


def advice_for(problem: Problem, policy: Policy, output: str) -> Advice | None:
    """The likeliest cause of a failure with this output, if the sandbox may be to blame."""
    return next(_Advisor(problem, policy, output[-200_000:]).advice(), None)


def withheld_variables(problem: Problem) -> Advice | None:
    """Those of the user's that the problem's own code names, and will not get."""
    files = (file for _, file in islice(problem.seed().files(), MAX_FILES))
    texts = [*problem.scripts.values(), *(f.text for f in files if len(f.data) < MAX_BYTES)]
    given = {entry.partition("=")[0] for entry in problem.settings.sandbox.env}
    given |= {*base_environment(Policy(), ""), *problem.env, *problem.toolchains.env}
    named = {name for text in texts for name in variables_in(text)} & os.environ.keys()
    if not (names := sorted(name for name in named - given if not _NEVER_MISSED.fullmatch(name))):
        return None
    fix = _adding(problem, env=names)
    text = f"The problem's code names {', '.join(names)}, which you have set and the sandbox lacks"
    return Advice(
        f"{text}. If that matters, and no variant may misuse it, pass {fix.text}.", fix.settings
    )


def as_flags(settings: Mapping[str, Any]) -> str:
    def written(value: Any) -> str:
        is_one = isinstance(value, list) and len(value) == 1
        return value if isinstance(value, str) else value[0] if is_one else json.dumps(value)

    return " ".join(f"--set {shlex.quote(f'{k}={written(v)}')}" for k, v in settings.items())


def _setting(problem: Problem, **values: str | list[str]) -> Advice:
    settings = {f"sandbox.{name}": value for name, value in values.items()}
    lines = [f"`{k}: {v if isinstance(v, str) else ', '.join(v)}`" for k, v in values.items()]
    in_file = f", or {' and '.join(lines)} under ## Sandbox" if problem.path.suffix == ".md" else ""
    return Advice(f"`{as_flags(settings)}`{in_file}", settings)


def _adding(problem: Problem, **entries: list[str]) -> Advice:
    """A list that is set replaces the old one, so the old entries are repeated."""
    old = problem.settings.sandbox
    return _setting(problem, **{k: [*getattr(old, k), *new] for k, new in entries.items()})


@dataclass(frozen=True)
class _Advisor:
    problem: Problem
    policy: Policy
    output: str

    def advice(self) -> Iterator[Advice]:
        yield from self._of_limits()
        yield from self._of_pools()
        yield from self._of_services()
        yield from self._of_the_project()
        yield from self._of_neighbours()
        yield from self._of_modules()
        yield from self._of_programs()
        yield from self._of_paths(self.output)
        for path in _NO_FILE.findall(self.output)[:1]:
            if not (
                os.path.exists(path) or within(Path(path), [Path("/tmp"), self.problem.folder])
            ):
                fix = self._set(mounts="FOLDER")
                yield Advice(f"This machine lacks that file too. Get it, and show it with {fix}.")
        if "Read-only file system" in self.output:
            yield Advice(
                "Mounts are read-only. Write at the top of the working folder, or in TMPDIR."
            )
        yield from filter(None, [withheld_variables(self.problem)])
        if "IsADirectoryError" in self.output and self.problem.source and self.problem.state:
            yield Advice("This evaluator reads one file. Name that: `dgm run PROGRAM EVALUATOR`.")
        if "docker" in programs_in(self.problem.scripts) and "DOCKER_HOST" not in self.policy.env:
            yield Advice(
                "The problem starts Docker, and a sandbox reaches no engine. Install its tools "
                f"instead, or hand an engine to every variant with {self._set(network='true')} and "
                f"{self._set(env='DOCKER_HOST')}."
            )
        yield from self._of_paths("\n".join(self.problem.scripts.values()))

    def _set(self, **values: str) -> str:
        return _setting(self.problem, **values).text

    def _showing(self, why: str, *paths: str | Path, **more: list[str]) -> Advice:
        fix = _adding(self.problem, mounts=list(map(str, paths)), **more)
        return Advice(f"{why} To show it, use {fix.text}.", fix.settings)

    def _of_limits(self) -> Iterator[Advice]:
        limits, settings = self.policy.limits, self.problem.settings
        larger = {
            limits.memory_breach: f"sandbox.memory={4 * limits.memory >> 20}m",
            limits.process_breach: f"sandbox.processes={4 * limits.processes}",
            limits.disk_breach: f"sandbox.disk={4 * limits.disk >> 20}m",
        }
        for name, subjects in _TIMED.items():
            seconds = getattr(settings, name).timeout
            said = (f"{subject} timed out after {seconds:g} s" for subject in subjects)
            larger |= dict.fromkeys(said, f"{name}.timeout={4 * seconds:g}")
        for breach in (breach for breach in larger if breach in self.output):
            yield Advice(f"If it needs more, raise that limit, as with `--set {larger[breach]}`.")

    def _of_neighbours(self) -> Iterator[Advice]:
        """A script may look for a checkout some folders above its own."""
        missed = _NO_INSTALLATION.findall(self.output)
        for name in [*missed, *_NO_MODULE.findall(self.output)][:5]:
            for place in (above / name for above in self.problem.folder.parents):
                is_apart = not (self._is_in_sight(place) or within(self.problem.folder, [place]))
                if os.path.isdir(place) and is_apart:
                    yield self._showing(f"{place} is out of the sandbox's reach.", place)
        for name in missed:
            fix = self._set(mounts="PATH")
            yield Advice(f"Install {name} where the scorer looks for it, and show it with {fix}.")

    def _of_pools(self) -> Iterator[Advice]:
        if "PermissionError" in self.output and "SemLock" in self.output:
            fix = _adding(self.problem, mounts=["/dev/shm"]).text
            yield Advice(
                "A pool of processes needs /dev/shm, and here the process sandbox cannot have its "
                f"own. Use bubblewrap or Docker, or let variants share this machine's with {fix}."
            )
        elif "PermissionError" in self.output and "multiprocessing/" in self.output:
            yield Advice(
                "The process sandbox allows no local sockets, which a manager and the start method "
                "forkserver need. Use bubblewrap or Docker, or the method spawn or fork."
            )

    def _of_services(self) -> Iterator[Advice]:
        if "dgm_model" in _NO_MODULE.findall(self.output):
            yield Advice("`dgm_model` is only there when there is a model. Pass `--model NAME`.")
        if _NO_KEY.search(self.output):
            yield Advice(
                "Sandboxed code has no keys. With `--model NAME`, a scorer's OpenAI client reaches "
                f"that model through dgm. Another client needs {self._set(network='true')} and "
                f"{self._set(env='ITS_KEY')}, which a variant in its sandbox could then use too."
            )
        if _OFFLINE.search(self.output) and not self.policy.network:
            yield Advice(
                "The sandbox has no network, and reaches no service on this machine. "
                f"To open both to every variant, use {self._set(network='true')}."
            )

    def _of_the_project(self) -> Iterator[Advice]:
        problem = self.problem
        for name in problem.left_out:
            is_named = re.search(rf"(?m)(?<![\w.-]){re.escape(name)}(?:['\"/:]|$)", self.output)
            if is_named and problem.folder / name in problem.secrets:
                fix = self._set(env="NAME")
                yield Advice(f"No variant sees {name}. Pass a variable with {fix}.")
            elif is_named and name not in problem.dependencies and _is_no_cache(name, problem):
                why = f"{name} is ignored, so no variant holds it, unless the commands build it."
                yield self._showing(why, name)
        is_shown = ".git" in problem.settings.sandbox.mounts
        if "not a git repository" in self.output and problem.path.suffix == ".md" and not is_shown:
            yield self._showing("A variant has no .git.", ".git")

    def _of_modules(self) -> Iterator[Advice]:
        if not (match := _NO_MODULE.search(self.output)):
            return
        listed = os.environ.get("PYTHONPATH", "").split(":")
        for place in filter(os.path.isabs, [*listed, site.getusersitepackages()]):
            has_it = any(os.path.exists(f"{place}/{match[1]}{end}") for end in ("", ".py"))
            if has_it and "PYTHONPATH" not in self.policy.env:
                why = f"{match[1]} lies in {place}, which is out of the sandbox's reach."
                yield self._showing(why, place, env=[f"PYTHONPATH={place}"])
        yield Advice(
            f"If {_PACKAGES.get(match[1], match[1])} is a package, install it, or name a Python "
            f"that has it with {self._set(python='PATH')}."
        )

    def _of_programs(self) -> Iterator[Advice]:
        problem = self.problem
        names = ["".join(groups) for groups in _NO_PROGRAM.findall(self.output)][:20]
        for name in filter(shutil.which, names):
            paths = outermost(toolchains([name], problem.folder, problem.settings).paths)
            if unseen := [path for path in paths if not self._is_in_sight(path)]:
                why = f"{name} is installed at {shutil.which(name)}, out of the sandbox's reach."
                yield self._showing(why, *unseen)
        if names and not (shutil.which(names[0]) or any(self._of_paths(self.output))):
            where = "in the image" if runs_in_image(problem.settings) else "and put it on your PATH"
            yield Advice(f"If {names[0]} is a program, install it {where}.")

    def _of_paths(self, text: str) -> Iterator[Advice]:
        """In a box, the home folder is the temporary one."""
        home, folder = str(Path.home()), self.problem.folder
        for named in islice(dict.fromkeys(_PATH.findall(text)), 1000):
            at_home = re.sub(
                r"^(~|\$\{?HOME\}?|(.*/dgm-\d+[^/]*/[^/]+/[^/]+)?/tmp)(?=/)", lambda _: home, named
            )
            for path in (Path(os.path.normpath(folder / p.rstrip("."))) for p in (named, at_home)):
                is_own = within(path, [folder, *self.policy.hidden]) or within(folder, [path])
                is_wide = (
                    within(Path(home), [path])
                    or path.name == "tmp"
                    or (len(path.parts) < 3 and text is not self.output)
                )
                is_barred = is_own or is_wide or _PRIVATE.search(str(path))
                if not (is_barred or self._is_in_sight(path)) and os.path.exists(path):
                    yield self._showing(f"{path} exists here, out of the sandbox's reach.", path)

    def _is_in_sight(self, path: Path) -> bool:
        system = [Path("/", name) for name in ("bin", "sbin", "lib", "lib64")]
        return within(path, [*readable_paths(self.policy), *system])


def _is_no_cache(name: str, problem: Problem) -> bool:
    """An old build must not be mounted: it would stand in for the variant's own."""
    built = "target", "build", "dist", *problem.settings.sandbox.caches
    return os.path.basename(name) not in built
