"""Takes a variant through the gate and the scorer."""
