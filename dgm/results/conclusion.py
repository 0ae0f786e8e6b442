"""What a comparison or an ablation found, laid out for a terminal or a notebook."""

from __future__ import annotations

from html import escape
from typing import NamedTuple

from dgm.text import aligned


class Conclusion(NamedTuple):
    """All of it is plain text. The first row of `cells` is the table's header."""

    heading: str
    cells: list[list[str]]
    notes: list[str]
    verdict: str

    def text(self) -> str:
        lines = [self.heading, "", *aligned(self.cells), "", *self.notes, "", self.verdict]
        return "\n".join(lines)

    def html(self) -> str:
        import pandas as pd

        header, *rows = self.cells
        # The classes keep MathJax from reading dollar signs in names as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.heading)}</p>'
            f"{pd.DataFrame(rows, columns=header).to_html(index=False, border=0)}"
            f"<p><small>{'<br>'.join(map(escape, self.notes))}</small></p>"
            f"<p><strong>{escape(self.verdict)}</strong></p></div>"
        )
