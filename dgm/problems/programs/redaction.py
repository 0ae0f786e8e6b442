"""A configuration as an evaluator may read it: without keys, and without comments that hold one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dgm.problems.yaml_file import read_yaml

HIDDEN = "hidden"

_SECRET_NAME = re.compile(
    r"(?i)(api|access|secret|private|auth|license)[_-]?keys?$|(?<!eos|bos|pad|unk|end)[_-]token$"
    r"|^(token|auth)$|secret|passw(or)?d|credential|authorization"
)
_SECRET_VALUE = re.compile(r"^(sk-|hf_|gsk_|xai-|AIza|ghp_)[\w-]{16,}$|^Bearer \S+$|://[^/\s]+@")


@dataclass(frozen=True)
class Redacted:
    """`hidden` holds the dotted names of the values that were taken out."""

    text: str
    hidden: tuple[str, ...]


def redacted(file: Path) -> Redacted:
    """It works on the nodes, so that every other value is read as it would have been."""
    read_yaml(file)  # For its errors and its limits.
    hidden: list[str] = []
    root = next(n for n in yaml.compose_all(file.read_bytes(), yaml.SafeLoader) if n.value)
    nodes: list[tuple[str, bool, Any]] = [("", False, root)]
    for name, is_secret, node in nodes:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                is_inner = is_secret or bool(_SECRET_NAME.search(key.value))
                nodes.append((f"{name}.{key.value}".lstrip("."), is_inner, value))
        elif isinstance(node, yaml.SequenceNode):
            nodes += ((name, is_secret, item) for item in node.value)
        elif node.tag.endswith(":str") and not re.fullmatch(r"(\$\{\w+\})?", node.value):
            hides = is_secret or bool(_SECRET_VALUE.search(node.value))
            node.value = HIDDEN if hides else node.value
            hidden += [name] * hides
    return Redacted(yaml.serialize(root, allow_unicode=True), tuple(dict.fromkeys(hidden)))
