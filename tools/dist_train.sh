#!/usr/bin/env bash
# Several nodes: set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
[ $# -ge 2 ] || { echo "usage: $0 CONFIG PROCESSES [train.py options]" >&2; exit 2; }
exec bash "$(dirname "$0")/_torchrun.sh" train.py "$2" "$1" "${@:3}"
