name: coding-agent
description: |
  A coding agent that improves its own source. Needs --model, and takes --suite.
  It is scored by the share of tasks whose hidden tests pass after its work. Its prompt, loop and
  tools can all change. Each module in tools/ is a tool: its docstring tells the model how to use
  it, and its `run` does the work.

suite:
  path: scoring/tasks
  agent: python3 state/agent.py
  holdout: 0.3

score:
  name: solved
  direction: maximize
  timeout: 15m
  noisy: true

mutator:
  self: python3 context/improve.py

gate:
  smoke: cd state && python3 -c "import agent; assert agent.load_tools()"
  # Making a test child would double the cost. Its first trials show whether it can still edit.
  reproduce: false

gateway:
  open_to: [improver, variant]

stop:
  attempts: 20
