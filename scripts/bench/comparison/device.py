"""The device on which PyTorch works, and the timer that every peer shares."""

import statistics
from collections.abc import Callable, Sequence

import torch

from .machine import ON_GPU

DEVICE = "cuda" if ON_GPU else "cpu"

Job = Callable[[], object]  # returns when its work on the device has ended

MARKER_CYCLES = 40_000
CLOCK_TOLERANCE = 0.02
_markers_ns: list[int] = []  # all that this process has timed


def synchronize() -> None:
    if ON_GPU:
        torch.cuda.synchronize()


def activity_ns(jobs: Sequence[Job], strict: bool = True) -> list[list[int]]:
    """For each job, how long each of its kernels, copies and memsets took, as CUPTI tells.

    Its clock can run a sixth too fast for a while. If `strict`, a job gets no times when the marker
    before it, which lasts a fixed number of cycles, did not take the usual time.
    """
    synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for job in jobs:
            torch.cuda._sleep(MARKER_CYCLES)  # parts the jobs, whatever stream they use
            synchronize()
            job()
            synchronize()
    events = [e for e in profile.profiler.kineto_results.events() if "CUDA" in str(e.device_type())]
    spans: list[list[int]] = []
    for event in sorted(events, key=lambda e: e.start_ns()):
        if "spin_kernel" in event.name():
            spans.append([])
            _markers_ns.append(event.duration_ns())
        elif spans:
            spans[-1].append(event.duration_ns())
    if not jobs or len(spans) != len(jobs):  # with a marker lost, nothing tells whose work is whose
        return [[] for _ in jobs]
    usual = statistics.quantiles(_markers_ns + _markers_ns[-1:], n=4)[0]
    return [
        [] if strict and abs(marker / usual - 1) > CLOCK_TOLERANCE else span
        for span, marker in zip(spans, _markers_ns[-len(jobs) :], strict=True)
    ]
