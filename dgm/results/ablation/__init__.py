"""What `dgm ablate` found: as it is stored, in words and as a chart."""
