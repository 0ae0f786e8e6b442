#!/bin/bash
# Submit with: sbatch slurm.sh PROBLEM RUN [flags for dgm run]
# RUN must be on a disk that every node sees. Each time the job starts, it carries that run on.
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
set -u
problem=$1 run=$2
shift 2

if [ -f "$run/run.sqlite" ]; then
  dgm resume "$run" &
else
  dgm run "$problem" --out "$run" "$@" &
fi
driver=$!

# Slurm requeues a pre-empted job by itself. Shortly before the time limit, the job asks for that.
trap 'kill "$driver"; wait "$driver"; scontrol requeue "$SLURM_JOB_ID"' USR1
trap 'kill "$driver"; wait "$driver"' TERM
wait "$driver"
