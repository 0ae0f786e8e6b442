"""The folders of OpenEvolve and ShinkaEvolve: one program, and an evaluator beside it."""
