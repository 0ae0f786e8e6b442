WEIGHTS = [0.0, 0.0, 0.0, 0.0]


def predict(x: float) -> float:
    return sum(weight * x**power for power, weight in enumerate(WEIGHTS))
