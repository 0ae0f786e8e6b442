"""dgm as a model's server to sandboxed code."""
