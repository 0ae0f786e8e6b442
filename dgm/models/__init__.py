"""Calls to language models: metered, retried, recorded, and offered to sandboxed code."""
