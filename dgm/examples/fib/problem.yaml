name: fib
description: |
  Make a recursive Fibonacci function fast, under a score that is noisy.
  fib(n) in state/fib.py must return the exact number, with fib(0) = 0 and fib(1) = 1. The score is
  the milliseconds that a new process takes for n = 0 to 27. The file must stay under 200 bytes.

score:
  name: milliseconds
  direction: minimize
  timeout: 20
  noisy: true
  repeats: 4

gate:
  reproduce: false
  guards: ['size < 200']

mutator:
  self: python3 -S context/search.py

stop:
  attempts: 60
