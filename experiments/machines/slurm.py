"""Runs docs/how-to/slurm.sh under a real Slurm of one node, and disturbs it in three ways.

As root, with Debian's slurmctld, slurmd and slurm-client installed:

    python experiments/machines/slurm.py

The job is suspended, pre-empted and brought to its time limit. Its history must be that of a run
which nothing disturbed.
"""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import dgm

SCRIPT = Path(__file__).parents[2] / "docs/how-to/slurm.sh"
ATTEMPTS = 40
AGENT = "echo $(( $(cat state/x.txt) + DGM_SEED % 9 - 4 )) > state/x.txt"
FILES = {
    "problem.yaml": "name: slow\nscore: {direction: maximize, timeout: 6}\n",
    "state/x.txt": "0\n",
    "scoring/score.py": "import os, time\ndef score():\n"
    "    time.sleep(float(os.environ['PAUSE']))\n    return int(open('state/x.txt').read())\n",
}
CONFIG = """
ClusterName=one
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser=root
StateSaveLocation={top}/state
SlurmdSpoolDir={top}/spool
SlurmctldPidFile={top}/ctld.pid
SlurmdPidFile={top}/d.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/linear
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={host} NodeAddr=127.0.0.1 CPUs=1
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def history(run):
    with suppress(dgm.InputError):
        return dgm.open_run(run).attempts()[["id", "status", "score"]].to_csv()
    return ""


def wait_for(job, condition):
    for _ in range(600):
        if condition():
            return
        with suppress(subprocess.CalledProcessError):  # A requeued job would wait two minutes.
            slurm("scontrol", "update", f"job={job}", "StartTime=now")
        time.sleep(0.5)
    raise SystemExit(f"gave up waiting:\n{slurm('scontrol', 'show', 'job', job)}")


def disturb(job):
    def wait_for_progress():
        before = history("run").count("\n")
        wait_for(job, lambda: history("run").count("\n") > before + 3)

    def wait_for_restart(count):
        wait_for(job, lambda: f"Restarts={count}" in slurm("scontrol", "show", "job", job))
        wait_for_progress()

    wait_for_progress()
    slurm("scontrol", "suspend", job)
    time.sleep(10)
    slurm("scontrol", "resume", job)
    wait_for_progress()
    print("suspended for longer than the scorer's timeout")
    slurm("sbatch", "--partition=high", "--wrap=sleep 1")
    wait_for_restart(1)
    print("pre-empted and requeued")
    slurm("scontrol", "update", f"job={job}", "TimeLimit=2")
    wait_for_restart(2)
    print("requeued before its time limit")
    slurm("scontrol", "update", f"job={job}", "TimeLimit=60")
    wait_for(job, lambda: dgm.open_run("run").status()["state"] == "finished")


def main():
    with tempfile.TemporaryDirectory() as top, ExitStack() as daemons:
        os.chdir(top)
        host = socket.gethostname().partition(".")[0]
        files = {f"problem/{name}": text for name, text in FILES.items()}
        for name, text in {**files, "slurm.conf": CONFIG.format(host=host, top=top)}.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        os.environ["SLURM_CONF"] = f"{top}/slurm.conf"
        for name in ("slurmctld", "slurmd"):
            daemon = daemons.enter_context(
                subprocess.Popen([name, "-D"], stderr=subprocess.DEVNULL)
            )
            daemons.callback(daemon.terminate)
        time.sleep(3)
        flags = ["-a", AGENT, "-n", str(ATTEMPTS), "--workers", "2", "--window", "2", "--set"]
        slowly = [*flags, "sandbox.env=PAUSE=3"]
        disturb(slurm("sbatch", "--parsable", SCRIPT, "problem", "run", *slowly))
        slurm("dgm", "run", "problem", "--out", "calm", *flags, "sandbox.env=PAUSE=0")
        print(slurm("sinfo", "--version"))
        print("failed attempts:", history("run").count("failed"))
        print("the same history as an undisturbed run:", history("run") == history("calm"))


if __name__ == "__main__":
    main()
