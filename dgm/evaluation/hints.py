"""Says which setting to change when a command seems to miss what the sandbox keeps from it."""

from __future__ import annotations

import re

from dgm.problems.problem import Problem

_OFFLINE = re.compile(
    r"(?i)network is unreachable|name resolution|could not resolve|getaddrinfo|connection refused"
    r"|ECONNREFUSED|EAI_AGAIN|ENETUNREACH|connect EACCES|urlopen error|failed to connect"
    r"|couldn't connect|connection error|socket\.py"
)
_NO_MODULE = re.compile(r"No module named '?([\w-]+)")
_NO_PROGRAM = re.compile(r"([\w.+-]+): (?:command )?not found")
_NO_KEY = re.compile(r"(?i)api[_ ]key|OPENAI_BASE_URL|gateway is not open")
_PACKAGES = {"shinka": "shinka-evolve"}


def hint(problem: Problem, output: str) -> str | None:
    def setting(name: str, value: str) -> str:
        line = f", or `{name}: {value}` under ## Sandbox" if problem.path.suffix == ".md" else ""
        return f"`--set sandbox.{name}={value}`{line}"

    if _NO_KEY.search(output):
        return (
            "Sandboxed code has no keys. With `--model NAME`, a scorer's OpenAI client reaches "
            f"that model through dgm. Another client needs {setting('network', 'true')} and "
            f"{setting('env', 'ITS_KEY')}, which a variant in its sandbox could then use too."
        )
    if _OFFLINE.search(output) and not problem.settings.sandbox.network:
        return (
            "The sandbox has no network, and reaches no service on this machine. "
            f"To open both to every variant, use {setting('network', 'true')}."
        )
    for name in problem.left_out:
        is_named = re.search(rf"(?<![\w.-]){re.escape(name)}(?:['\"/:]|$)", output, re.MULTILINE)
        if is_named and problem.folder / name in problem.secrets:
            return f"No variant sees {name}. Pass a variable with {setting('env', 'NAME')}."
        if is_named and name not in problem.dependencies:
            return (
                f"{name} is ignored, so no variant holds it. If the commands read it and do not "
                f"build it, show it with {setting('mounts', name)}."
            )
    if match := _NO_MODULE.search(output):
        return (
            f"If {_PACKAGES.get(match[1], match[1])} is a package, install it, or name a Python "
            f"that has it with {setting('python', 'PATH')}."
        )
    if match := _NO_PROGRAM.search(output):
        return f"If {match[1]} is installed, show its folder with {setting('mounts', 'PATH')}."
    return None
