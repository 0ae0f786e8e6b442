name: spread
description: |
  Spread 20 points over a square, by tuning a search and letting it go on. Needs no model.
  points() in state/spread.py returns 20 rows of [x, y], each from 0 to 1. The score is the
  smallest distance between two of them.

score:
  name: distance
  direction: maximize
  timeout: 20

stop:
  tune: 60
