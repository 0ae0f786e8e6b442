name: packing
description: |
  Pack 12 rectangles into the smallest box, without overlaps.
  context/sizes.json holds their sides. state/layout.json holds [x, y, width, height] for each, in
  whole numbers and in the same order; a rectangle may be turned. The score is the area of the
  upright box round them all. They were cut from one rectangle of area 300.

score:
  name: area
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
