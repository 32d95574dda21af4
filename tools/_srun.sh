#!/usr/bin/env bash
# _srun.sh SCRIPT PARTITION JOB_NAME [arguments]: what slurm_train.sh and slurm_test.sh share.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
per_node=${GPUS_PER_NODE:-8}
read -ra extra <<<"${SRUN_ARGS:-}"
export PYTHONPATH="$tools/..${PYTHONPATH:+:$PYTHONPATH}"
exec srun -p "$2" --job-name="$3" --gres="gpu:$per_node" --ntasks="${GPUS:-8}" --ntasks-per-node="$per_node" \
    --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${extra[@]+"${extra[@]}"} \
    "${PYTHON:-python}" -u "$tools/$1" "${@:4}" --launcher slurm
