"""Decides which code blocks are whole files. Any other must be plainly no change at all."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dgm.mutators.edits import cues, markers
from dgm.mutators.edits.drafts import Draft
from dgm.mutators.excerpts import Lines, is_alike
from dgm.mutators.fragments import is_piece, omission
from dgm.mutators.replies.changes import BadReply, Listing
from dgm.mutators.replies.diffs import starts_diff
from dgm.mutators.replies.markdown import SEARCH
from dgm.mutators.replies.names import Names, family, may_be_in

_SHOWN = ("output", "log", "math", "latex", "mermaid", "pycon")
"""Languages of blocks that show something, as a shell's do."""
_EDITING_COMMAND = re.compile(
    r"(?m)^[$ ]*+(?:sed -i|perl -p?i|git (?:apply|mv|rm)|patch |(?:rm|mv|cp|tee|touch) |"
    r"(?:cat|echo|printf) [^\n>]{0,500}>)[^\n]{0,500}"
)
_NO_FILE = (
    "a code block belongs to no file; put each file's path on the line above its block, "
    "and leave out blocks that are no edits"
)
_ADVICE = "give the whole file, or use SEARCH/REPLACE"
_SAY_SO = "use SEARCH/REPLACE, or if it is all of the file, write `(whole file)` after its path"


@dataclass(frozen=True)
class _Offer:
    """A block, the file that it would replace, and why it cannot."""

    listing: Listing
    path: str | None
    text: str
    fault: str | None


class Listings:
    """A reply's code blocks. `edited` is the parent after its other edits."""

    def __init__(
        self,
        listings: Sequence[Listing],
        parent: Draft,
        edited: Draft,
        names: Names,
        has_edits: bool,
    ) -> None:
        self._parent, self._edited, self._names, self._has_edits = parent, edited, names, has_edits
        mutable = parent.mutable_paths
        self._only = mutable[0] if len(mutable) == 1 and not has_edits else None
        self._any_is_named = any(listing.place.label for listing in listings)
        self._listings, self._lines = listings, dict[str | None, Lines]()

    def whole_files(self) -> dict[str, str]:
        """Raises BadReply."""
        offers = [self._offer(listing) for listing in self._listings]
        by_path: defaultdict[str, list[_Offer]] = defaultdict(list)
        for offer in offers:
            if offer.path and not offer.fault:
                by_path[offer.path].append(offer)
        chosen = {path: self._choose(path, group) for path, group in by_path.items()}
        files = {path: text for path, text in chosen.items() if text is not None}

        changed = {*files, *self._parent.tree.diff(self._edited.tree)}
        results = [*files.values(), *(self._edited.text(path) for path in changed)]
        touched = Lines("\n".join([*results, *map(self._parent.text, changed)]))
        for offer in (offer for offer in offers if offer.fault):
            is_all_there_is = not (files or self._has_edits) and offer.path
            if is_all_there_is or not self._is_harmless(offer, touched, changed):
                raise BadReply(offer.fault)
        return files

    def _choose(self, path: str, offers: list[_Offer]) -> str | None:
        """A block may repeat the file as it is, show how to use it, or be a draft of the last."""
        known = {draft.text(path).strip() for draft in (self._parent, self._edited)}
        is_new = not self._edited.tree.get(path)
        fresh = [offer for offer in offers if is_new or offer.text.strip() not in known]
        meant = [offer for offer in fresh if not _is_example(offer.listing)]
        if not (fresh := meant or ([] if self._any_is_named else fresh)):
            return None if self._has_edits else self._parent.text(path)
        is_last_word = cues.FINAL.search(fresh[-1].listing.place.context)
        if len({offer.text for offer in fresh}) > 1 and not is_last_word:
            raise BadReply(f"the reply gives several texts for {path}; give it once, in one block")
        return fresh[-1].text

    def _offer(self, listing: Listing) -> _Offer:
        if not (given := self._target(listing)):
            return _Offer(listing, None, "", _NO_FILE)
        path = self._parent.within(given)
        if objection := self._parent.objection(given):
            if listing.place.label and path not in self._names.paths:
                raise BadReply(objection)
            return _Offer(listing, path, listing.text, objection)
        old, head = self._parent.text(path), listing.place.heads_block
        text = markers.completed(old, head * old.startswith(head) + listing.text)
        is_known = self._edited.tree.get(path) and text.strip() == self._edited.text(path).strip()
        if is_known or (old and text.strip() == old.strip()):
            return _Offer(listing, path, text, None)
        doubt = self._fault(listing, given, old, text)
        return _Offer(listing, path, text, doubt and f"the block for {path} {doubt}")

    def _target(self, listing: Listing) -> str | None:
        place, parent = listing.place, self._parent

        def full(given: str) -> str:
            return self._names.completed(given) or given

        def resembles(given: str) -> bool:
            return is_alike(parent.text(parent.within(given)), listing.text)

        if place.label:
            return full(place.label) if resembles(full(place.label)) else place.label
        if place.earlier and not place.mentioned and cues.AFTER.search(place.lead_in):
            return full(place.earlier)
        paths = [path for path in place.mentioned if _may_be(listing, path)]
        if len(paths) > 1:
            announced = [path for path in paths if cues.announces(place.lead_in, path)]
            paths = announced or [path for path in paths if resembles(full(path))] or paths
        if paths and not (self._only and all(map(parent.objection, paths))):
            return full(paths[0]) if len(paths) == 1 else None
        return self._only if self._only and _may_be(listing, self._only) else None

    def _fault(self, listing: Listing, given: str, old: str, new: str) -> str | None:
        """Why the block should not be taken for the whole file."""
        place, path = listing.place, self._parent.within(given)
        if reason := omission(path, old, new):
            return f"{reason}; {_ADVICE}"
        if not may_be_in(path, listing.language) and family(listing.language) == "sh":
            return f"is marked as {listing.language}; {_ADVICE}"
        lead_in, before, after = place.lead_in, self._lines_of(path), Lines(new)
        is_quoted = cues.QUOTATION.search(lead_in) and not cues.CHANGE.search(lead_in)
        if cues.WHOLE.search(lead_in) and not is_quoted and not cues.PART.search(lead_in):
            return None
        if _holds_edit(new, before, bool(place.label)):
            return "mixes code with edits; give either the whole file or the edits"
        is_named = place.label or any(
            cues.announces(lead_in, name) for name in place.mentioned if given.endswith(name)
        )
        is_guess = not is_named and (path != self._only or self._any_is_named)
        if not old.strip():
            is_meant = not is_guess or cues.CHANGE.search(lead_in) or ":" in lead_in[-3:]
            is_shown = is_guess and (is_quoted or _is_example(listing))
            return None if is_meant and not is_shown else f"may be an example; {_SAY_SO}"

        kept, size = before.share_in(after), len(after) / len(before)
        is_sole = len(self._listings) == 1 and not self._has_edits
        if size < 1 and before.has_in_order(after):
            is_wanted = is_sole or cues.CHANGE.search(place.context)
            is_cut = (
                (size >= 0.8 and is_wanted)
                or cues.REMOVAL.search(place.context)
                or (not is_guess and not before.has_excerpt(after))
            )
            if size < 0.5 or not is_cut or cues.QUOTATION.search(place.context):
                return f"only repeats a part of it; {_SAY_SO}"
        is_part = cues.PART.search(lead_in) and (kept < 0.5 or size < 1)
        is_shown = path != self._only and (is_quoted or (_is_example(listing) and kept < 0.5))
        is_tagged = family(path) and family(path) == family(listing.language)
        is_in_doubt = is_guess or (place.is_apart and (size < 0.6 or not is_tagged))
        is_unlike = is_in_doubt and (size < 0.6 or not is_alike(old, new))
        is_scrap = size < 0.25 and not is_sole and not cues.CHANGE.search(lead_in)
        if is_part or is_shown or is_unlike or is_scrap or is_piece(path, old, new):
            return f"seems to be only a part of it, or an example; {_SAY_SO}"
        return None

    def _is_harmless(self, offer: _Offer, touched: Lines, changed: set[str]) -> bool:
        """Whether a block that is no whole file is plainly a quotation, a command or an example."""
        listing, place, lines = offer.listing, offer.listing.place, Lines(offer.listing.text)
        if not (lines or place.label):
            return True
        asks_for_change = cues.CHANGE.search(place.lead_in)
        if touched.has_excerpt(lines) and (not offer.path or offer.path in changed):
            return True
        source = self._lines_of(offer.path)
        if source.has_excerpt(lines):
            is_presented = place.label and not cues.QUOTATION.search(place.context)
            is_fixed = offer.path and not self._parent.is_mutable(offer.path)
            return bool(is_fixed) or not (asks_for_change or is_presented)
        if self._edits_files(_EDITING_COMMAND.findall(listing.text)):
            return False
        if _is_shown(listing):
            return not place.label or place.is_apart
        if asks_for_change or (place.label and not place.is_apart):
            return False
        is_elsewhere = any(map(self._parent.objection, place.mentioned))
        is_example = cues.EXAMPLE.search(place.lead_in) and lines.share_in(source) < 0.5
        if offer.path and is_alike(self._parent.text(offer.path), listing.text):
            is_example = False
        return bool(is_elsewhere or is_example or cues.QUOTATION.search(place.lead_in))

    def _edits_files(self, commands: Iterable[str]) -> bool:
        paths = (path for command in commands for path in self._names.mentioned(command))
        return any(not self._parent.objection(path) for path in paths)

    def _lines_of(self, path: str | None) -> Lines:
        """Of that file of the parent, or else of all its files."""
        if path not in self._lines:
            paths = [path] if path else self._names.paths
            self._lines[path] = Lines("\n".join(map(self._parent.text, paths)))
        return self._lines[path]


def _is_shown(listing: Listing) -> bool:
    is_command = family(listing.language) == "sh" or listing.text.startswith(("$ ", ">>> "))
    return is_command or listing.language in _SHOWN


def _may_be(listing: Listing, path: str) -> bool:
    if _is_shown(listing):
        return path.endswith(("sh", ".tex", ".log")) or listing.text.startswith("#!")
    return may_be_in(path, listing.language)


def _is_example(listing: Listing) -> bool:
    place = listing.place
    if place.label and not place.is_apart:
        return False
    sentence = place.lead_in.rpartition("\n")[2]
    return bool(cues.EXAMPLE.search(sentence) and not cues.CHANGE.search(sentence))


def _holds_edit(text: str, old: Lines, is_named: bool) -> bool:
    """A prompt or a parser may hold the markers too, but not around the file's own lines."""
    lines = Lines(text).all
    marked = [at for at, line in enumerate(lines[:-1]) if _starts_edit(line)]
    if not marked or any(map(_starts_edit, old)):
        return False
    return not is_named or any(lines[at + 1].lstrip("+-") in old for at in marked)


def _starts_edit(line: str) -> bool:
    return bool(SEARCH.fullmatch(line) or starts_diff(line, ""))
