#!/bin/bash
# Starts a dgm run under Slurm, and resumes it each time that Slurm starts the job again.
# Submit it with: sbatch slurm.sh PROBLEM RUN [flags for dgm run]
# RUN is the run's folder, which must be on a disk that every node sees.
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
set -u
problem=$1 run=$2
shift 2

# dgm runs in the background because bash runs no trap while it waits for a foreground command.
if [ -f "$run/run.sqlite" ]; then
  dgm resume "$run" & # The run remembers its settings.
else
  dgm run "$problem" --out "$run" "$@" &
fi
driver=$!

# USR1 comes two minutes before the time limit, and the job must then requeue itself.
trap 'kill "$driver"; wait "$driver"; scontrol requeue "$SLURM_JOB_ID"' USR1
# TERM comes on pre-emption, after which Slurm requeues the job.
trap 'kill "$driver"; wait "$driver"' TERM
wait "$driver"
