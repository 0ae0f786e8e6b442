from math import cos, sin, tau


def points():
    """Return the corners of a regular polygon."""
    return [[cos(tau * n / 13), sin(tau * n / 13)] for n in range(13)]
