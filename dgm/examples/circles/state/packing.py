def circles() -> list[list[float]]:
    """Equal circles on a grid of six columns."""
    radius = 1 / 12 - 1e-12
    return [[(n % 6 + 0.5) / 6, (n // 6 + 0.5) / 6, radius] for n in range(26)]
