#!/usr/bin/env bash
# Several nodes: set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
[ $# -ge 3 ] || { echo "usage: $0 CONFIG CHECKPOINT PROCESSES [test.py options]" >&2; exit 2; }
exec bash "$(dirname "$0")/_torchrun.sh" test.py "$3" "$1" "$2" "${@:4}"
