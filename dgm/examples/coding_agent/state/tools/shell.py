"""Run a shell command:
<shell>COMMAND</shell>
"""

import subprocess


def run(path: str, text: str) -> str:
    done = subprocess.run(text, shell=True, capture_output=True, text=True, timeout=30, check=False)
    return f"{done.stdout}{done.stderr}[exit status {done.returncode}]"
