"""Reads what a model's reply asks for, without looking into any file."""

from dgm.mutators.replies.changes import BadReply

__all__ = ["BadReply"]
