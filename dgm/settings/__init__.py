"""The typed settings of a run, and the values that people type for them."""
