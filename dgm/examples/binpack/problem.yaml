name: binpack
description: |
  Online bin packing, by an agent that rewrites both its heuristic and its own improver.
  Items arrive one at a time and go into bins of 100. Each goes into the bin that
  priority(item, room) in state/heuristic.py rates highest; an empty bin is always on offer.
  The score is the percentage of bins used above the lower bound, ceil(total size / 100).
  The seed is best fit, at about 4%.

score:
  name: excess
  direction: minimize
  timeout: 20

mutator:
  self: python3 -S state/improver.py
  timeout: 20

search:
  workers: 2
  window: 4

stop:
  attempts: 800
