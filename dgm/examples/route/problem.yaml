name: route
description: |
  A round trip through 100 stops, by an improver that learns which of its own edits pay.
  state/route.json lists the stops, counted from 0, in the order in which they are visited.
  Each stop's x and then its y are the next draws of random.Random(0).uniform(0, 100).
  The score is the length of the closed route, in straight lines.

score:
  name: length
  direction: minimize
  timeout: 20

gate:
  reproduce: false

mutator:
  self: python3 -S state/improver.py

search:
  workers: 2
  window: 2

stop:
  attempts: 400
