"""What a reply may ask for, as values."""

from __future__ import annotations

from dataclasses import dataclass


class BadReply(Exception):
    """The message tells the model what to mend.

    It becomes part of the next prompt, which a replay looks up: so reword none that was released.
    """


@dataclass(frozen=True)
class Place:
    """What the text above a block says about the file that it belongs to."""

    label: str | None = None
    """A path that was given for this very block."""
    mentioned: tuple[str, ...] = ()
    """Paths in the sentence that leads to the block."""
    earlier: str | None = None
    """The path of the block before, or of a heading further up."""
    lead_in: str = ""
    """The label's line, or the sentence that leads to the block."""
    context: str = ""
    """The last few lines above the block."""
    is_apart: bool = False
    """Whether prose stands between the label and the block, which may then be only an aside."""
    heads_block: str = ""
    """The block's first line, if that gave the label and was taken off."""


@dataclass(frozen=True)
class Replacement:
    """A SEARCH/REPLACE block."""

    place: Place
    search: str
    replace: str


@dataclass(frozen=True)
class Hunk:
    """`line` and `heading` say where the diff puts it. They only choose among equal matches."""

    before: str
    after: str
    line: int | None = None
    heading: str = ""
    final_newline: bool | None = None


@dataclass(frozen=True)
class Patch:
    """The part of a diff that concerns one file."""

    place: Place
    hunks: tuple[Hunk, ...] = ()
    creates: bool = False
    moved_from: str | None = None
    executable: bool | None = None


@dataclass(frozen=True)
class Deletion:
    path: str


@dataclass(frozen=True)
class Listing:
    """A code block that is no edit. It may be a whole file, a quotation or an example."""

    place: Place
    language: str
    text: str


@dataclass(frozen=True)
class Claim:
    """Prose that announces a change. The reply goes back unless a block changes that file."""

    path: str
    complaint: str


Edit = Replacement | Patch | Deletion
Change = Edit | Listing | Claim
