"""What a run remembers and whom it breeds from: ledger, lineage, novelty and strategies."""
