"""The device on which PyTorch works, and the timer that every peer shares."""

from collections.abc import Callable, Sequence

import torch

from .machine import ON_GPU

DEVICE = "cuda" if ON_GPU else "cpu"

Job = Callable[[], object]  # returns when its work on the device has ended


def synchronize() -> None:
    if ON_GPU:
        torch.cuda.synchronize()


def activity_ns(jobs: Sequence[Job]) -> list[list[int]]:
    """For each job, how long each of its kernels, copies and memsets took, as CUPTI tells."""
    synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for job in jobs:
            torch.cuda._sleep(1)  # a marker between the jobs, whatever stream they use
            synchronize()
            job()
            synchronize()
    events = [e for e in profile.profiler.kineto_results.events() if "CUDA" in str(e.device_type())]
    spans: list[list[int]] = []
    for event in sorted(events, key=lambda e: e.start_ns()):
        if "spin_kernel" in event.name():
            spans.append([])
        elif spans:
            spans[-1].append(event.duration_ns())
    # With a marker lost, nothing tells whose work is whose.
    return spans if len(spans) == len(jobs) else [[] for _ in jobs]
