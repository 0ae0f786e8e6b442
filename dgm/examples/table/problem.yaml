name: table
description: |
  A lookup table that trades accuracy against size, with a front in place of one best answer.
  state/knots.json lists the places between 0 and 1 at which the table stores the function
  sin(12 x^2) / (1 + 2 x). Both ends are always stored, and values between knots are interpolated.
  The score is the root mean square error, and each stored entry is a cost.

score:
  name: error
  direction: minimize
  objectives:
    entries: minimize
    error: minimize
  timeout: 20

gate:
  reproduce: false

mutator:
  self: python3 -S state/improver.py

search:
  workers: 2
  window: 2

stop:
  attempts: 300
