"""Makes a child from what a reply asks for."""

from dgm.mutators.edits.editor import Editor

__all__ = ["Editor"]
