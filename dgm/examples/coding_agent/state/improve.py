"""Makes a child: the agent is given its own failure logs, and its own source as the task."""

import os
from pathlib import Path

import agent

TASK = """\
This folder holds your own source code. Below are your results on programming tasks, with your logs
from the tasks that you failed. Find one general weakness in your prompt, loop or tools, and mend
it. Do not write in answers to particular tasks: you will be tested on others.

"""

if __name__ == "__main__":
    last_words = agent.solve(TASK + Path(os.environ["DGM_BRIEF"]).read_text(), "state")
    print(" ".join(last_words.split()))  # The last line of output is the attempt's title.
