"""Writes the pages of the reference that come from the code. A test keeps them current."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from typer.main import get_command

from dgm.cli import app
from dgm.cli.options import FLAGS
from dgm.settings.mutators import Endpoint, MixedIn
from dgm.settings.schema import Settings
from dgm.settings.sections import Section
from dgm.text import format_duration
from viability.limits import format_size

SIZES = ("memory", "disk", "output", "max_size")


def commands() -> Iterator[str]:
    group: Any = get_command(app)
    for name, command in group.commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        usage = " ".join(["dgm", name, *(p.metavar or p.name.upper() for p in arguments)])
        yield f"\n## {usage}\n\n{inspect.cleandoc(command.help)}\n"
        shared = [p for p in command.params if p.name in FLAGS or p.name == "assignments"]
        for p in (p for p in command.params if p not in shared):
            spelling = p.metavar or p.name.upper() if p in arguments else ", ".join(p.opts)
            yield f"- `{spelling}`: {p.help}"
        if shared:
            flags = [next(flag for flag in p.opts if flag.startswith("--")) for p in shared]
            yield f"- Settings: `{'`, `'.join(flags)}`"


def rows(section: type[Section], prefix: str, skip: tuple[str, ...] = ()) -> Iterator[str]:
    group: Any = get_command(app)
    flags = {FLAGS[p.name][1]: p.opts for p in group.commands["run"].params if p.name in FLAGS}
    yield "| Setting | Default | Meaning |\n|---|---|---|"
    for name, field in section.model_fields.items():
        if field.description and name not in skip:
            key = prefix + (field.alias or name)
            also = "".join(f" `{flag}`" for flag in flags.get(key, ()))
            shown = "required" if field.is_required() else default(name, field.default)
            yield f"| `{key}`{also} | {shown} | {' '.join(field.description.split())} |"


def default(name: str, value: Any) -> str:
    if value is None or value in ("", ()):
        return ""
    if name in SIZES:
        return format_size(value)
    return format_duration(value) if "timeout" in name else json.dumps(to_jsonable_python(value))


def commands_page() -> str:
    lines = [
        "# Commands",
        "\nThis page lists every command with its arguments and flags, as `dgm COMMAND --help` "
        "does. Many flags are short forms of [settings](settings.md), and are described there.",
        *commands(),
    ]
    return "\n".join(lines) + "\n"


def settings_page() -> str:
    lines = [
        "# Settings",
        "\nYou can give a setting in `problem.yaml`, as `--set KEY=VALUE` on the command line, or "
        "as `settings={KEY: VALUE}` in Python. The last two win over the file. Write a duration "
        "as `90`, `90s` or `1h30m`, and a size as `512m` or `2g`.\n",
        *rows(Settings, ""),
    ]
    for name, field in Settings.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            inherited = tuple(Endpoint.model_fields) if name == "gateway" else ()
            lines += [f"\n## {name}\n", *rows(field.annotation, f"{name}.", inherited)]
    endpoint = ", ".join(f"`{name}`" for name in Endpoint.model_fields)
    lines += [f"\n`gateway`, and each entry of `mutator.mix`, may also have its own {endpoint}."]
    lines += ["\n## An entry of mutator.mix\n", *rows(MixedIn, "", tuple(Endpoint.model_fields))]
    lines += [
        "\n## git\n",
        "`problem.yaml` may also have a section `git`, which only a [swarm](../how-to/swarm.md) "
        "reads. It cannot be given with `--set`.",
    ]
    return "\n".join(lines) + "\n"


PAGES = {"reference/commands.md": commands_page, "reference/settings.md": settings_page}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (Path(__file__).parent / page).write_text(make())
