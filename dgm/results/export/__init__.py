"""Takes variants, tables and the lineage out of a run. Nothing of the user's is lost unasked."""
