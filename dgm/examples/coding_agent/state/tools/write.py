"""Write a whole file:
<write path="FILE">ALL ITS TEXT</write>
"""

from pathlib import Path


def run(path: str, text: str) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return f"Wrote {path}."
