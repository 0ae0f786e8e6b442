name: autocorrelation
description: |
  Lower the upper bound on the constant of the third autocorrelation inequality: find a step
  function f on [-1/4, 1/4], which may be negative, with the smallest max |f * f| / (integral of f)^2.
  heights() in state/solution.py returns the heights h of its n equal steps, with n up to 5,000.
  The score is 2 n max|convolve(h, h)| / sum(h)^2, checked in exact arithmetic.
  The function may compute for 10 seconds on one core, and may use numpy and scipy.

score:
  name: bound
  direction: minimize
  timeout: 15s
  noisy: false  # A construction's value is exact, however lucky the search for it was.

sandbox:
  env: [OMP_NUM_THREADS=1, OPENBLAS_NUM_THREADS=1]
