"""Where the peers run: on a GPU, unless HOP_DEVICE=cpu."""

import os

ON_GPU = os.environ.get("HOP_DEVICE") != "cpu"


def cpu_threads() -> int:
    """What every peer gets on the CPU, and 0 on a GPU."""
    if ON_GPU:
        return 0
    return int(os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0)))
