"""torchrun, less its own traceback when a process ends with an error message or a signal stops the run."""

import logging
import os
import sys

from torch.distributed import run
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

if __name__ == "__main__":
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # as torchrun would, with a warning; each process then sets its own
    logging.disable(logging.ERROR)
    try:
        run.run(run.parse_args(sys.argv[1:]))
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        sys.exit(f"Rank {rank} ended with code {failure.exitcode}.")
    except SignalException as error:
        sys.exit(128 + error.sigval)
