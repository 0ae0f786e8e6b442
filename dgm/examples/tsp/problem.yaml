name: tsp
description: |
  Find the shortest round trip through 20 cities.
  context/cities.json holds their places, and state/tour.json the order in which to visit them,
  counted from 0. The score is the length of the closed tour, in straight lines.

score:
  name: length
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
