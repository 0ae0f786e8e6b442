"""`improve.md`: a repository in any language, with commands that test and score it."""
