from random import Random


def quick(variant):
    return float(variant.read("x.txt"))


def score(variant):
    x = quick(variant)
    noise = Random(variant.seed).gauss(0, 0.1)
    return {"score": x + noise, "behavior": [x], "cases": {"odd": x % 2}, "feedback": "Höher!"}


def holdout(variant):
    return quick(variant) / 2
