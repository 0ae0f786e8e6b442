"""Run a shell command:
<shell>COMMAND</shell>
"""

import subprocess


def run(path: str, text: str) -> str:
    done = subprocess.run(text, shell=True, capture_output=True, errors="replace", timeout=120)
    return f"{done.stdout}{done.stderr}[exit status {done.returncode}]"
