"""torchrun, less its own traceback when a process ends with an error message or a signal stops the run."""

import logging
import os
import signal
import sys

from torch.distributed import run
from torch.distributed.elastic.multiprocessing import api
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from mmuav.engine.failures import report_failure

if __name__ == "__main__":
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # as torchrun would, with a warning; each process then sets its own
    logging.disable(logging.ERROR)
    # What the other ranks get when one fails. On SIGTERM they would wait for it, to save the run together.
    api._get_default_signal = lambda: signal.SIGKILL
    args = run.parse_args(sys.argv[1:])
    try:
        run.run(args)
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        message = f"Rank {rank} ended with code {failure.exitcode}."
        if args.node_rank:  # the first node's exit is news enough
            report_failure(args.master_addr, args.master_port, message)
        sys.exit(message)
    except api.SignalException as error:
        sys.exit(128 + error.sigval)
