#!/usr/bin/env bash
# Reads GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS.
[ $# -ge 4 ] || { echo "usage: $0 PARTITION JOB_NAME CONFIG CHECKPOINT [test.py options]" >&2; exit 2; }
exec bash "$(dirname "$0")/_srun.sh" test.py "$@"
