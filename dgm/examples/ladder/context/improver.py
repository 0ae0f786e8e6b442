"""Add a random rung to the ladder. This knows nothing of the goal."""

import os
from random import Random


def adjacent(word: str, other: str) -> bool:
    """Tell whether two words differ in exactly one letter."""
    return sum(map(str.__ne__, word, other)) == 1


def extend(ladder: list[str], words: list[str], rng: Random) -> list[str]:
    """Step to a neighbour of the last word, and drop the rungs that this makes needless."""
    word = rng.choice([word for word in words if adjacent(word, ladder[-1])])
    if word in ladder:
        return ladder[: ladder.index(word) + 1]
    first = next(at for at, rung in enumerate(ladder) if adjacent(word, rung))
    return [*ladder[: first + 1], word]


def main() -> None:
    """Rewrite the child in `state/`."""
    with open("context/words.txt") as words, open("state/ladder.txt") as old:
        ladder = extend(old.read().split(), words.read().split(), Random(os.environ["DGM_SEED"]))
    with open("state/ladder.txt", "w") as new:
        print(*ladder, sep="\n", file=new)
    print("title:", *ladder)


if __name__ == "__main__":
    main()
