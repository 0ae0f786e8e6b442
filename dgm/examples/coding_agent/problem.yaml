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
  timeout: 2h
  stages:
    - {function: quick, threshold: 0.25}

mutator:
  self: python3 state/improve.py

gate:
  smoke: cd state && python3 -c "import agent, improve; assert agent.load_tools()"
  # Making a test child would double the cost. The quick stage shows whether it can still edit.
  reproduce: false

gateway:
  open_to: [improver, variant]
  calls: 2000
  tokens: 10000000

stop:
  attempts: 20
