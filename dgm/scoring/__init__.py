"""From a variant to a result: the gate, the scorer, and what the scorer may say."""
