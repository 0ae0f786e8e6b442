"""Takes the winner's edits out one at a time, to find which of them mattered."""
