"""Training and testing on MMEngine's Runner."""

import os
import sys

if sys.platform == "linux":
    # Huge pages, and page-aligned tensors: an output that starts just past its input's page offset stalls every
    # load on the store before it, which made element-wise kernels seven times slower. torch reads this once.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
