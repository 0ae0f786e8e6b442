"""Applies a reply's changes to a parent: all of them, or none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from archive.tree import Tree
from dgm.mutators.edits import cues
from dgm.mutators.edits.drafts import Draft
from dgm.mutators.edits.listings import Listings
from dgm.mutators.edits.matching import holds, patched, replaced
from dgm.mutators.fragments import elides
from dgm.mutators.replies.changes import (
    BadReply,
    Claim,
    Deletion,
    Edit,
    Listing,
    Patch,
    Place,
    Replacement,
)
from dgm.mutators.replies.names import Names
from dgm.mutators.replies.reading import parse_reply


@dataclass(frozen=True)
class Editor:
    """`prefix` is how the mutable folder is named in prompts, such as `state/`."""

    parent: Tree
    prefix: str
    is_mutable: Callable[[str], bool]

    def apply(self, text: str) -> tuple[Tree, str]:
        """The child and the reply's title. Raises BadReply."""
        parent = Draft(self.parent, self.prefix, self.is_mutable)
        names = Names([path for path, _ in self.parent.files()], self.prefix)
        reply = parse_reply(text, names)
        listings = [change for change in reply.changes if isinstance(change, Listing)]
        edits = _Edits(parent, names, [c for c in reply.changes if isinstance(c, Edit)])

        # A block may quote the result of the edits, or be a file that they go on to change.
        edited = None
        with suppress(BadReply):
            edited = edits.applied_to(parent)
        files = Listings(listings, parent, edited or parent, names, bool(edits.all)).whole_files()
        child = parent
        for path, new in files.items():
            child = child.with_text(path, new)
        child = edited if edited and not files else edits.applied_to(child)

        if lost := [path for path in files if not child.tree.get(path)]:
            raise BadReply(f"the reply both gives {lost[0]} and removes it")
        changed = self.parent.diff(child.tree)
        for claim in (change for change in reply.changes if isinstance(change, Claim)):
            if parent.within(claim.path) not in changed:
                raise BadReply(claim.complaint)
        if not (files or edits.all):
            advice = "; put each file's path on the line above its block" if listings else ""
            raise BadReply(f"the reply holds no edit{advice}")
        return child.tree, reply.title


class _Edits:
    """The SEARCH/REPLACE blocks, diffs and deletions of a reply. One said twice counts once."""

    def __init__(self, parent: Draft, names: Names, edits: Sequence[Edit]) -> None:
        self.all, self._parent, self._names = _without_superseded(edits), parent, names

    def applied_to(self, draft: Draft) -> Draft:
        last: str | None = None
        appended: set[tuple[str, str]] = set()
        for edit in self.all:
            if isinstance(edit, Deletion):
                draft = self._delete(draft, edit.path)
            elif isinstance(edit, Patch):
                draft, last = self._patch(draft, edit, last)
            else:
                last = self._file_of(draft, edit.place, edit.search, last, "a SEARCH/REPLACE block")
                if edit.search.strip() or (last, edit.replace) not in appended:
                    draft = self._replace(draft, edit, last)
                if not edit.search.strip():
                    appended.add((last, edit.replace))
        return draft

    def _replace(self, draft: Draft, edit: Replacement, path: str) -> Draft:
        if edit.search.strip() and draft.tree.get(path) is None:
            raise BadReply(f"there is no file {path} to search in")
        if self._is_done(draft, path, edit.search, edit.replace):
            return draft
        new = replaced(draft.text(path), edit.search, edit.replace, path)
        _check_written_out(edit.search, edit.replace, path)
        return draft.with_text(path, new)

    def _is_done(self, draft: Draft, path: str, before: str, after: str) -> bool:
        """Whether the reply has made this very change already, as when a diff sums it up."""
        old, now = f"\n{self._parent.text(path)}", f"\n{draft.text(path)}"
        if not before.strip() or old.count(f"\n{before}") != 1 or old == now:
            return False
        if not after:
            return f"\n{before}" not in now and old.replace(f"\n{before}", "\n") == now
        is_left = f"\n{before}" in now and before not in after
        return f"\n{after}" in now and f"\n{after}" not in old and not is_left

    def _patch(self, draft: Draft, patch: Patch, last: str | None) -> tuple[Draft, str]:
        search = "" if patch.moved_from or not patch.hunks else patch.hunks[0].before
        path = self._file_of(draft, patch.place, search, last, "a diff")
        if patch.moved_from:
            source = draft.resolve(patch.moved_from)
            if not (file := draft.tree.get(source)) or draft.tree.has(path):
                raise BadReply(f"{source} cannot be renamed to {path}: check which of them exist")
            draft = draft.with_file(source, None).with_file(path, file)
        if draft.tree.get(path) is None and not patch.creates and (search or not patch.hunks):
            raise BadReply(f"there is no file {path} to apply the diff to")
        text = "" if patch.creates else draft.text(path)
        hunks = [h for h in patch.hunks if not self._is_done(draft, path, h.before, h.after)]
        for hunk in hunks:
            _check_written_out(hunk.before, hunk.after, path)
        return draft.with_text(path, patched(text, hunks, path), patch.executable), path

    def _delete(self, draft: Draft, given: str) -> Draft:
        path = draft.resolve(given)
        if draft.tree.get(path) is None and self._parent.tree.get(path) is None:
            raise BadReply(f"there is no file {path} to delete")
        return draft.with_file(path, None)

    def _file_of(self, draft: Draft, place: Place, search: str, last: str | None, what: str) -> str:
        """The file that is named for the block, or else the nearest one that holds its lines."""

        def full(given: str) -> str:
            is_there = not search.strip() or draft.tree.get(draft.within(given))
            return given if is_there else self._names.completed(given) or given

        def holding(paths: Sequence[str | None]) -> list[str]:
            found = {draft.within(path): path for path in map(full, filter(None, paths))}
            return [given for path, given in found.items() if holds(draft.text(path), search)]

        if place.label:
            return draft.resolve(full(place.label))
        said, before = holding(place.mentioned), holding([place.earlier])
        if not place.lead_in and last:
            before = holding([last]) or before
        if not (said and place.lead_in.rstrip("* ").endswith(":")):
            said = holding([*said, *before])
        mutable = self._parent.mutable_paths
        if not said and (named := place.earlier or next(iter(place.mentioned), None)):
            said = [named] if place.earlier or len(mutable) > 1 else []
        paths = said or (mutable if len(mutable) == 1 else holding(mutable))
        paths = paths or ([last] if last else [])
        if len(paths) != 1:
            raise BadReply(f"{what} needs its file's path on the line above it")
        return draft.resolve(full(paths[0]))


def _without_superseded(edits: Sequence[Edit]) -> list[Edit]:
    """A model that thinks aloud may give a block again, and call the second one final."""
    kept: list[Edit] = []
    final: set[tuple[str | None, str]] = set()
    for edit in reversed(edits):
        if isinstance(edit, Replacement) and edit.search.strip():
            key = edit.place.label or edit.place.earlier, edit.search
            if key in final:
                continue
            if cues.FINAL.search(edit.place.context) and edit.search not in edit.replace:
                final.add(key)
        kept.append(edit)
    return kept[::-1]


def _check_written_out(old: str, new: str, path: str) -> None:
    if elides(old, new):
        raise BadReply(f"an edit of {path} has a comment in place of code; write the code out")
