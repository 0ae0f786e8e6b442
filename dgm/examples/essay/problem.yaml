name: essay
description: |
  Improve a short essay that a model marks against a hidden rubric. Needs --model.
  The essay explains to a curious sixteen-year-old why a search sometimes has to get worse before
  it can get better. It may have at most 300 words.

score:
  direction: maximize
  timeout: 10m
  noisy: true
  repeats: 3

gate:
  guards: ["words <= 300"]

gateway:
  open_to: [scorer]

stop:
  attempts: 30
