name: tiny-lm
description: |
  Train the best language model that 10 seconds allow. It needs PyTorch: the extra `torch`.
  In state/model.py, train(text, seconds, seed) learns from a list of bytes, and predict(contexts)
  then returns, for each list of 64 bytes, 256 logits for the byte that follows. The score is bits
  per byte on text that training did not see. The text is English, with its bytes renumbered.

score:
  name: bits_per_byte
  direction: minimize
  timeout: 3m
  noisy: true
  repeats: 3

gate:
  reproduce: false

mutator:
  self: python3 -S context/search.py

sandbox:
  memory: 6g
  gpus: 0  # With 1, the model trains on an NVIDIA GPU.

stop:
  attempts: 20
