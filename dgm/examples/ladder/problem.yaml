name: ladder
description: |
  Evolve MAN from ASP by a word ladder, on which greedy search stalls at IMP.
  Each line of state/ladder.txt is a word from context/words.txt, one letter away from the last.
  The score is how far the last word's letters are from those of "man" in the alphabet.
  Every ladder that gets there passes through a word that scores worse than the one before.

score:
  name: distance
  direction: minimize
  timeout: 10

mutator:
  self: python3 -S context/improver.py

gate:
  reproduce: false

search:
  workers: 2
  window: 2

stop:
  attempts: 300
  target: 0
