name: coding-agent
description: |
  A coding agent that improves its own source. Needs --model.
  The agent gets a programming task and a folder, and is scored by the share of tasks whose hidden
  tests then pass. Its prompt, loop and tools can all change. Two entry points must keep working:
  `python agent.py FOLDER`, with the task on standard input, and improve.py. Each module in tools/
  is a tool: its docstring tells the model how to use it, and its `run` does the work.

score:
  name: solved
  direction: maximize
  timeout: 15m
  noisy: true

mutator:
  self: python3 state/improve.py

gate:
  smoke: cd state && python3 -c "import agent, improve; assert agent.load_tools()"
  # Making a test child would double the cost. Its first trials show whether it can still edit.
  reproduce: false

gateway:
  open_to: [improver, variant]

stop:
  attempts: 20
