mutator:
  base_url: http://127.0.0.1:45595/v1
  crossover: 0.3
  model: scripted
  price:
    input: 1
    output: 2
  repairs: 0
name: test
score:
  direction: maximize
  noisy: true
  repeats: 2
  stages:
  - function: quick
    threshold: 1
search:
  capacity: 3
  window: 2
