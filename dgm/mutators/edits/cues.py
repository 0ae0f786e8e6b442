"""What the English above a code block says that the block is.

Cues only choose among applying a block, passing over it, and sending the reply back. Where there
are none, as in another language, a doubtful block sends the reply back.
"""

from __future__ import annotations

import re


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w./-])(?:{'|'.join(phrases)})(?![\w/-]|\.\w)", re.IGNORECASE)


CHANGE = _any_of(
    r"add(?:ed|ing)?|append|insert|put|create[ds]?|save|write|set(?= [`\w]+ (?:to|=))|new",
    r"(?:chang|replac|updat|remov|delet|rewrit|revis|improv|renam)(?:e|e[ds]|ing)|rewritten",
    r"(?:re)?wrote|ma[dk]e",
    r"modif(?:y|ied)|edit(?:ed)?|fix(?:ed)?|drop|becomes?|should (?:be|read|look)|needs?",
)
WHOLE = _any_of(
    r"(?:whole|entire|complete|full)(?: new| updated| revised)? "
    r"(?:file|text|contents?|version|program|code|source|rewrite|replacement)",
    r"new (?:file|contents?|version)|in full|from scratch|rewritten",
)
PART = _any_of(
    r"(?:add|insert|put) (?:this|these|the following)|append(?:ed)?|at the (?:end|top|bottom)",
    r"excerpt|snippet|fragment|partial|continued|relevant (?:part|lines?)|lines? \d+",
)
QUOTATION = _any_of(
    r"current(?:ly)?|original(?:ly)?|before(?=\W*$)|existing|unchanged|old|at present|today",
    r"for reference|(?:is|are) (?:set|defined|found)|says|stays?|provided|in (?:the )?prompt",
)
EXAMPLE = _any_of(
    r"^\W*(?:use|run|try|test|call|check|verify)|usage|examples?|e\.g|for instance|you can",
    r"to (?:run|try|test|check|verify)|outputs?|prints?|gives|results?|error|traceback",
    r"formula|pseudo-?code|idea",
)
AFTER = _any_of(r"^\W*(?:after|becomes|new|updated)(?: version| code)?(?=\W*$)")
REMOVAL = _any_of(r"(?:remov|delet)(?:e|e[ds]|ing)|drop(?:s|ped)?|cut|shorte[nr]|trim|without")
FINAL = _any_of(r"final|corrected|actually|wait")


def announces(sentence: str, path: str) -> bool:
    """Whether it introduces the file itself, as "the new `a.py`:" or "replace a.py with" do."""
    name = rf"(?:the |a )?(?:file |module )?[`*\"']*(?:\./)?{re.escape(path)}[`*\"']*"
    forms = (
        rf"\b(?:new|updated|revised|final|full|complete|whole|create|rewrite|overwrite) {name}",
        rf"\b(?:here is|here's|this is|(?:save|write) (?:this|it) (?:as|to)) {name}",
        rf"\breplace {name} (?:with|by)\b",
        rf"(?:^|\b(?:and|so|then) ){name} (?:now )?becomes\b",
    )
    and_no_part = r"(?!'s|\w| (?:function|method|class|line|section|loop|entry|output)\b)"
    return any(re.search(f"(?>{form}){and_no_part}", sentence, re.I) for form in forms)
