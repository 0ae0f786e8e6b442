"""Variants as folders on disk, where commands can work on them."""
