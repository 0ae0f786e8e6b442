name: $name
description: |
  Make predict(x) in state/solution.py follow a hidden curve on -1 <= x <= 1.

score:
  direction: $direction
  timeout: 1m

# What makes a child. Put your own agent here, or pass it as `dgm run -a COMMAND`.
mutator:
  command: python3 agent.py

# gate:
#   smoke: python3 -c "import state.solution"
#   forbid: ['import subprocess']
#   guards: ['worst_error < 10']

# stop:
#   attempts: 500
#   time: 4h
