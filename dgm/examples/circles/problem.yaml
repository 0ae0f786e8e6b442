name: circles
description: |
  Pack 26 circles into a unit square, for the largest sum of radii. Needs --model or -a.
  circles() in state/packing.py returns 26 rows of [x, y, radius]. The circles may touch each
  other and the walls, but the check is exact and allows no slack at all, so shrink the radii by
  about 1e-12 at the end. The function may compute for a minute, and may use numpy and scipy.

score:
  name: radii
  direction: maximize
  timeout: 90s

stop:
  attempts: 150
