name: rastrigin
description: |
  Find the lowest point of Rastrigin's function in 10 dimensions, among countless local minima.
  state/point.json holds 10 numbers from -5.12 to 5.12. The score is the sum, over each x, of
  10 + x^2 - 10 cos(2 pi x).

score:
  name: height
  direction: minimize
  timeout: 20

gate:
  reproduce: false

mutator:
  self: python3 -S context/search.py

search:
  workers: 2
  window: 2

stop:
  attempts: 300
