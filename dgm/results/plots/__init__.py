"""Pictures of a run in matplotlib. Each draws on the axes it is given, and sets no global style."""
