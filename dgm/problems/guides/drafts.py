"""The files that guided set-up writes. None that exists is ever replaced."""

from __future__ import annotations

import re
import shlex
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dgm.errors import InputError
from dgm.problems.improve.loader import FILE
from dgm.problems.yaml_file import read_yaml
from viability.gpus import all_cards

HERE = Path(__file__).parent
SKILL = ".claude/skills/dgm/SKILL.md"

_MANIFESTS = ("pyproject.toml", "requirements*.txt", "setup.py", "environment.yml", "package.json")
_LANGUAGES = {
    "Cargo.toml": ("cargo test", "cargo bench", r"([\d.]+) ns/iter"),
    "go.mod": ("go test ./...", "go test -run='^$' -bench=. ./...", r"([\d.]+) ns/op"),
    "package.json": ("npm test", "npm run --silent bench", None),
    "*.py": ("python -m pytest -q", "python bench.py", None),
    "pyproject.toml": ("python -m pytest -q", "python bench.py", None),
    "Makefile": ("make test", "make bench", None),
}
"""By the file that shows it: the commands to test and to benchmark, and the latter's pattern."""
_TESTS = ("test", "tests", "spec", "__tests__", "test_*.py")
_NOT_SOURCE = ("bench*", "eval", *_TESTS)


def draft_document(folder: Path, kind: str) -> tuple[str, dict[str, str]]:
    """The kind, which for `auto` is detected, and its `improve.md`."""
    kinds: dict[str, dict[str, Any]] = read_yaml(HERE / "kinds.yaml")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name the project to improve")
    kind = _detect(folder, kinds) if kind.lower() == "auto" else kind.lower()
    if kind not in kinds:
        raise InputError(f"unknown type {kind!r}; use auto, {', '.join(sorted(kinds))}")
    traits = kinds[kind]
    language = next(iter(_present(folder, _LANGUAGES)), "Makefile")
    test, bench, pattern = _LANGUAGES[language]
    scope = _present(folder, traits.get("scope", ())) or _present(folder, ["src", "lib"])
    tests = _present(folder, _TESTS) + ["*_test.go"] * (language == "go.mod")
    test_files = [*tests, *filter(None, [traits.get("frozen")])]
    sections: dict[str, dict[str, object]] = {
        "Change": {
            "scope": ", ".join(scope or ["."]),
            "exclude": ", ".join(p for p in _present(folder, _NOT_SOURCE) if p not in test_files),
            "context": ", ".join(_present(folder, traits.get("context", ()))),
        },
        "Check": {
            "test": test if tests or language == "Cargo.toml" else None,
            "test-files": ", ".join(test_files),
            "run": traits.get("run", bench),
            "score": traits.get("score") or ("run" not in traits and pattern) or "SCORE: {value}",
            "goal": traits.get("goal", "lower"),
            "noisy": traits.get("noisy") and "true",
            "timeout": traits.get("timeout", "5m"),
        },
        "Stop": {"budget": traits.get("budget", "1h"), "stale": 15},
        "Agent": {"provider": "any"},
        "Sandbox": {
            "network": traits.get("sandbox") and "false  # true lets variants use services"
        },
    }
    for heading, fields in _training(folder).items() if traits.get("training") else ():
        sections[heading] |= fields
    parts = [f"# autoimprove: {folder.resolve().name}"]
    for heading, fields in sections.items():
        if lines := [f"{key}: {value}" for key, value in fields.items() if value]:
            parts.append("\n".join([f"## {heading}", *lines]))
    parts.append(f"## Instructions\n{textwrap.fill(traits['instructions'], 100)}\n")
    return kind, {FILE: "\n\n".join(parts)}


def draft_evaluation(command: str) -> dict[str, str]:
    """A script that scores a command on a golden set, and the start of that set."""
    script = (HERE / "evaluation.py").read_text()
    cases = '{"input": "a question", "expected": ["words", "that a good answer holds"]}\n'
    return {
        "eval/run.py": script.replace('"cat"', repr(command), 1),
        "eval/golden.jsonl": cases,
    }


def draft_skill() -> dict[str, str]:
    return {SKILL: (HERE / "skill.md").read_text()}


def write_new(folder: Path, files: Mapping[str, str]) -> list[Path]:
    places = {folder / name: text for name, text in files.items()}
    for place in places:
        if place.exists() or place.is_symlink():
            raise InputError(f"{shlex.quote(str(place))} already exists; edit it, or move it away")
    for place, text in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text(text, "utf-8")
    return list(places)


def _training(folder: Path) -> dict[str, dict[str, object]]:
    """What a training script of a fixed time needs, as far as its text shows."""
    files = [folder / name for name in _present(folder, ("train.py", "prepare.py"))]
    text = "\n".join(file.read_text(errors="replace") for file in files)
    check: dict[str, object] = {}
    if "val_bpb" not in text and (metric := re.search(r"\b(val\w*?_(?:loss|bpc|ppl)):", text)):
        check["score"] = f"{metric[1]}: {{value}}"
    if budget := re.search(r"(?m)^TIME_BUDGET\s*=\s*(\d+)\b", text):
        check["timeout"] = f"{2 * int(budget[1]) + 300}s"
        if "training_seconds" in text:
            check["guard"] = f"training_seconds: {{value}} < {1.05 * int(budget[1]) + 1:g}"
    data = [f"~/.cache/{name}" for name in re.findall(r"""\.cache\W+([\w-]+)""", text)]
    hub = ["~/.cache/huggingface/hub"] if re.search(r"get_kernel|from_pretrained", text) else []
    sandbox: dict[str, object] = {
        "gpus": int("cuda" in text and (bool(all_cards()) or "is_available" not in text)),
        "memory": "32g",
        "disk": "16g",
        "mounts": ", ".join(dict.fromkeys([*data, *hub])),
        "env": "HF_HUB_OFFLINE=1" * bool(hub),
    }
    return {"Check": check, "Sandbox": sandbox}


def _detect(folder: Path, kinds: Mapping[str, Mapping[str, Any]]) -> str:
    files = [file for pattern in _MANIFESTS for file in folder.glob(pattern) if file.is_file()]
    listed = "\n".join(file.read_text(errors="replace") for file in files)
    for kind, traits in kinds.items():
        needs = "packages" in traits and re.search(traits["packages"], listed, re.IGNORECASE)
        holds = "holds" in traits and _present(folder, traits["holds"]) == traits["holds"]
        if needs or holds or _present(folder, traits.get("files", ())):
            return kind
    return "perf"


def _present(folder: Path, patterns: Iterable[str]) -> list[str]:
    """Those that match something at the top, a folder with its slash."""
    found = [pattern for pattern in patterns if any(folder.glob(pattern))]
    return [pattern + "/" * (folder / pattern).is_dir() for pattern in found]
