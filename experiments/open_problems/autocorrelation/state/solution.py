def heights():
    """Return a constant function."""
    return [1.0] * 100
