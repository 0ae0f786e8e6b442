"""Whether a variant may live: the checks of the gate, and the sandboxes that run its code."""
