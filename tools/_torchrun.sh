#!/usr/bin/env bash
# _torchrun.sh SCRIPT PROCESSES [arguments]: what dist_train.sh and dist_test.sh share.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
if ! [[ $2 =~ ^[1-9][0-9]*$ ]]; then
    echo "error: the number of processes must be a whole number from 1, not '$2'" >&2
    exit 2
fi
export PYTHONPATH="$tools/..${PYTHONPATH:+:$PYTHONPATH}"
exec "${PYTHON:-python}" -m mmuav.cli.launch \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    --nproc_per_node="$2" "$tools/$1" "${@:3}" --launcher pytorch
