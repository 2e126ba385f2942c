"""The process that measures some rows of one peer. schedule.py starts it and hears its messages."""

import importlib
import statistics
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

import torch

from . import device
from .cases import Case
from .machine import ON_GPU, cpu_threads
from .peers.runner import Runner
from .results import Measurement
from .roster import Entry

ROUNDS = 5
ROWS_IN_A_PROFILE = 40
PROFILE_ATTEMPTS = 4
MOST_OVER_WALL = 1.01  # kernels cannot take longer than the loop that waits for them
BATCH_BYTES = 20e9 if ON_GPU else 200e6
HUGE_BYTES = 2e9
# A round's calls are bounded in number and in time. Even counts keep the outputs alternating.
KERNEL_CALLS, WALL_CALLS, ROUND_US = 10, 100, 6000
# A peer this slow is timed on one call: its row is decided, and more would only burn GPU time.
SLOW_CALL_US = 100e3


@dataclass
class Trial:
    """A verified case that waits for the profiler."""

    runner: Runner
    wall_us: float
    calls: int
    rounds: int


def work(
    pipe: Connection,
    peer: Entry,
    cases: list[Case],
    huge_slots: AbstractContextManager[object] | None,
) -> None:
    """Compiles beside the other workers, if given `huge_slots`, then measures alone when told to.

    Sends each case as it starts on it, None when it is ready, and (case, measurement) pairs.
    """
    module, _, name = peer.runner.partition(".")
    runner_class = getattr(importlib.import_module(f".peers.{module}", __package__), name)
    if ON_GPU and huge_slots and peer.compilers:
        for case in cases:
            pipe.send(case)
            with huge_slots if case.footprint > HUGE_BYTES else nullcontext():
                _precompile(runner_class, case)
        device.activity_ns([])  # the profiler is slow to start
    device.synchronize()
    pipe.send(None)
    pipe.recv()

    for batch in _batches(cases):
        trials = []
        for case in batch:
            pipe.send(case)
            try:
                trials.append(_prepare(runner_class(case)))
            except Exception as error:
                pipe.send((case, Measurement(error=_describe(error))))
                device.synchronize()  # ends this process if the fault broke the device's context
            if case.footprint > HUGE_BYTES:
                torch.cuda.empty_cache()
        while trials:
            for message in (_profile if ON_GPU else _by_the_clock)(trials[:ROWS_IN_A_PROFILE]):
                pipe.send(message)
            del trials[:ROWS_IN_A_PROFILE]
        runner_class.release()
        torch.cuda.empty_cache()


def _describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def _precompile(runner_class: type[Runner], case: Case) -> None:
    try:
        runner_class.precompile(case)
    except Exception as error:
        print(f"{case} did not compile ahead: {_describe(error)}", flush=True)
    torch.cuda.empty_cache()


def _batches(cases: list[Case]) -> Iterator[list[Case]]:
    """Small rows come first: their wall time is then taken before CUPTI hooks into launches."""
    batch: list[Case] = []
    for case in sorted(cases, key=lambda case: case.footprint):
        if batch and sum(c.footprint for c in batch) + case.footprint > BATCH_BYTES:
            yield batch
            batch = []
        batch.append(case)
    yield batch


def _prepare(runner: Runner) -> Trial:
    runner.verify()
    once_us = runner.run(1)
    if SLOW_CALL_US < once_us < 5 * SLOW_CALL_US:  # perhaps only a stall of the host
        once_us = runner.run(1)
    if once_us > SLOW_CALL_US:
        return Trial(runner, once_us, calls=1, rounds=1)
    runner.run(2)  # allocates the second output
    affordable = 2 * max(1, int(ROUND_US / runner.run(2) / 2))
    wall_us = statistics.median(runner.run(min(WALL_CALLS, affordable)) for _ in range(ROUNDS))
    return Trial(runner, wall_us, min(KERNEL_CALLS, affordable), ROUNDS)


def _by_the_clock(trials: list[Trial]) -> Iterator[tuple[Case, Measurement]]:
    for trial in trials:
        measurement = Measurement(
            kernel_us=trial.wall_us,
            wall_us=trial.wall_us,
            rounds=trial.rounds,
            sums_in_16_bits=trial.runner.sums_in_16_bits,
            threads=cpu_threads(),
        )
        yield trial.runner.case, measurement


def _profile(trials: list[Trial]) -> Iterator[tuple[Case, Measurement]]:
    for attempts_left in reversed(range(PROFILE_ATTEMPTS)):
        jobs = [partial(t.runner.run, t.calls) for t in trials for _ in range(t.rounds)]
        spans = iter(device.activity_ns(jobs))
        incomplete = []
        for trial in trials:
            rounds = [next(spans) for _ in range(trial.rounds)]
            # A round with fewer records than another has lost some, and would look too fast.
            if not rounds[0] or any(len(span) != len(rounds[0]) for span in rounds):
                incomplete.append(trial)
                continue
            measurement = Measurement(
                kernel_us=statistics.median(map(sum, rounds)) / trial.calls / 1e3,
                wall_us=trial.wall_us,
                kernels=len(rounds[0]) / trial.calls,
                rounds=trial.rounds,
                sums_in_16_bits=trial.runner.sums_in_16_bits,
            )
            # Now and then something else takes a seventh of the memory's bandwidth for a while.
            if attempts_left and measurement.kernel_us > MOST_OVER_WALL * trial.wall_us:
                incomplete.append(trial)
                continue
            yield trial.runner.case, measurement
        if not (trials := incomplete):
            return
    for trial in trials:
        yield trial.runner.case, Measurement(error="the profile's records are incomplete")
