"""dgm as the client of a model's server."""
