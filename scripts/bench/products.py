#!/usr/bin/env python3
"""Verifies and times hop's products and convolutions against eager PyTorch's, on a GPU or the CPU.

Both get the same data, and neither uses TF32. A ratio is hop's time over PyTorch's. For a matrix
times a vector, the floor is the quicker of the two libraries' sums of that matrix. Exits with 1 if
a result differs.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch.nn import functional

ROOT = Path(__file__).resolve().parents[2]
ROUNDS, ROUND_SECONDS = 5, 0.002
MOST_PROCESSES = 12  # that compile hop's kernels side by side
CYCLES_PER_SECOND = 2e9  # of the quickest GPUs

Figures = dict[str, float]
Call = Callable[[], tuple[torch.Tensor, ...]]


@dataclass
class Case:
    group: str
    op: str  # matmul, linear or conv
    dtype: str
    shapes: list[list[int]]
    options: dict[str, int] = field(default_factory=dict)
    backward: bool = False
    channels_last: bool = False

    def __str__(self) -> str:
        words = [self.group, self.dtype, *("x".join(map(str, shape)) for shape in self.shapes)]
        stride = self.options.get("stride", 1)
        return " ".join(words + [f"stride {stride}"] * (stride > 1) + ["backward"] * self.backward)


def products(dtype: str, on_gpu: bool) -> Iterator[Case]:
    sizes = [(n, n, n) for n in (256, 512, 1024, 2048, 4096, 8192) if on_gpu or n <= 2048]
    for rows, terms, columns in [*sizes, (3000, 700, 1100), (259, 4099, 1021)]:
        yield Case("matmul", "matmul", dtype, [[rows, terms], [terms, columns]])
    for batch, side in (32, 256), (6, 1024):
        yield Case("matmul", "matmul", dtype, [[batch, side, side]] * 2)
    for rows, terms, columns in (512, 768, 3072), (1000, 256, 1000), (16, 4096, 1024):
        yield Case("bias", "linear", dtype, [[4, rows, terms], [columns, terms], [columns]])
    matrices = [(4096, 4096), (14336, 4096), (2048, 8192), (50257, 768), (768, 50257), (5003, 5003)]
    for lines, length in matrices:
        yield Case("vector", "linear", dtype, [[length], [lines, length]])
        yield Case("vector", "matmul", dtype, [[lines], [lines, length]])
    for rows in 2, 4:
        yield Case("rows", "linear", dtype, [[rows, 4096], [14336, 4096]])


# Channels, side, size and stride. ResNet-50's layers have their filters before the size.
DEPTHWISE = [(32, 112, 3, 1), (96, 112, 3, 2), (144, 56, 3, 1), (240, 28, 5, 1), (384, 14, 7, 1)]
DEPTHWISE += [(960, 7, 3, 1)]
RESNET = [(3, 224, 64, 7, 2), (64, 56, 64, 1, 1), (64, 56, 64, 3, 1), (64, 56, 256, 1, 1)]
RESNET += [(256, 56, 128, 1, 1), (128, 56, 128, 3, 2), (128, 28, 128, 3, 1), (128, 28, 512, 1, 1)]
RESNET += [(256, 56, 512, 1, 2), (256, 14, 256, 3, 1), (1024, 14, 256, 1, 1), (512, 7, 512, 3, 1)]
RESNET += [(512, 7, 2048, 1, 1)]


def convolutions(dtype: str, batch: int, backward: bool) -> Iterator[Case]:
    def conv(group: str, x: list[int], weight: list[int], stride: int = 1) -> Case:
        options = {"stride": stride, "padding": weight[-1] // 2, "groups": x[1] // weight[1]}
        return Case(group, "conv", dtype, [x, weight], options, backward, "last" in group)

    for group in "depthwise", "channels_last":
        for channels, side, size, stride in DEPTHWISE:
            yield conv(group, [batch, channels, side, side], [channels, 1, size, size], stride)
    yield conv("filter", [1, 3, 1080, 1920], [3, 1, 5, 5])
    yield conv("filter", [1, 1, 2000, 3000], [2, 1, 3, 3])
    yield conv("filter", [batch // 4, 3, 480, 640], [8, 3, 3, 3])
    yield conv("filter", [2, 1, 1_000_000], [1, 1, 101])
    yield conv("filter", [batch // 4, 1536, 2048], [1536, 1, 4])
    for channels, side, filters, size, stride in RESNET:
        yield conv("resnet", [batch, channels, side, side], [filters, channels, size, size], stride)


def all_cases(device: str) -> Iterator[Case]:
    on_gpu = device != "cpu"
    for dtype in ("bfloat16", "float32") if on_gpu else ("float32",):
        yield from products(dtype, on_gpu)
        for backward in False, True:
            yield from convolutions(dtype, 32 if on_gpu else 4, backward)


def pattern(shape: list[int] | torch.Size, seed: int, device: str) -> torch.Tensor:
    """Integers from -2 to 2, as products.lua makes them."""
    place = torch.arange(math.prod(shape), device=device)
    return (place * (place + seed) % 100003 % 5 - 2).reshape(shape)


def microseconds(call: Callable[[], object], device: str) -> float:
    """As hop.bench has it: on a GPU, the calls queue up behind a delay."""

    def on_host(calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            call()
        return time.perf_counter() - began

    def timed(calls: int) -> float:
        if device == "cpu":
            return on_host(calls) / calls
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(int((2 * on_host(calls) + 50e-6) * CYCLES_PER_SECOND))
        start.record()
        on_host(calls)
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3 / calls

    calls = max(1, min(30, int(ROUND_SECONDS / timed(2))))
    return statistics.median(timed(calls) for _ in range(ROUNDS)) * 1e6


def pytorch_call(case: Case, device: str) -> tuple[Call, list[torch.Tensor]]:
    def tensor(shape: list[int] | torch.Size, seed: int) -> torch.Tensor:
        made = pattern(shape, seed, device).to(getattr(torch, case.dtype))
        return made.contiguous(memory_format=torch.channels_last) if case.channels_last else made

    inputs = [tensor(shape, i + 1) for i, shape in enumerate(case.shapes)]
    name = f"conv{len(case.shapes[0]) - 2}d" if case.op == "conv" else case.op
    op = getattr(torch if name == "matmul" else functional, name)
    if not case.backward:
        return lambda: (op(*inputs, **case.options),), inputs
    # What autograd would call, which spares its imports and its time on the host.
    dy = tensor(op(*inputs, **case.options).shape, 7)
    axes, options = dy.dim() - 2, case.options
    windows = [[value] * axes for value in (options["stride"], options["padding"], 1)]
    rest = None, *windows, False, [0] * axes, options["groups"], [True, True, False]
    return lambda: torch.ops.aten.convolution_backward(dy, *inputs, *rest)[:2], inputs


def pytorch_digests(case: Case, device: str) -> Figures:
    figures = {}
    for i, result in enumerate(pytorch_call(case, device)[0]()):
        figures[f"digest{i}"] = (result.double() * pattern(result.shape, 11, device)).sum().item()
        figures[f"norm{i}"] = result.double().norm().item()
    return figures


def pytorch_times(case: Case, device: str) -> Figures:
    call, inputs = pytorch_call(case, device)
    figures = {"us": microseconds(call, device)}
    if case.group == "vector":
        figures["floor_us"] = microseconds(inputs[1].sum, device)
    return figures


def run_hop(cases: list[Case], device: str, task: str) -> list[Figures]:
    hopsh = ROOT / os.environ.get("HOP_BUILD", "build") / "hopsh"
    command = [str(hopsh), "--device", device, str(ROOT / "scripts/bench/products.lua"), task]
    lines = "".join(json.dumps(asdict(case)) + "\n" for case in cases)
    done = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def agree(ours: Figures, theirs: Figures) -> bool:
    """Each result's sum with fixed random weights must be off by under 2% of the result's norm."""
    return all(
        abs(ours[key] - theirs[key]) <= 0.02 * theirs[key.replace("digest", "norm")]
        for key in theirs
        if key.startswith("digest")
    )


def verify(cases: list[Case], device: str, pytorch_device: str) -> list[bool]:
    """Whether each case's results agree. Meanwhile both libraries load their kernels."""
    jobs = 1 if device == "cpu" else min(len(os.sched_getaffinity(0)), MOST_PROCESSES)
    with ThreadPoolExecutor(jobs) as pool:
        shares = [pool.submit(run_hop, cases[i::jobs], device, "digest") for i in range(jobs)]
        theirs = [pytorch_digests(case, pytorch_device) for case in cases]
    return [agree(shares[i % jobs].result()[i // jobs], each) for i, each in enumerate(theirs)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu", choices=["gpu", "cpu"])
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows whose names match")
    options = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    cases = [case for case in all_cases(options.device) if re.search(options.only, str(case))]
    pytorch_device = "cpu" if options.device == "cpu" else "cuda"
    verdicts = verify(cases, options.device, pytorch_device)
    times = run_hop(cases, options.device, "time")
    ratios: dict[str, list[float]] = {}
    print(f"{'':<66}{'hop µs':>10}{'PyTorch':>10}{'ratio':>7}")
    for case, ours, agrees in zip(cases, times, verdicts, strict=True):
        theirs = pytorch_times(case, pytorch_device)
        group = f"{case.group} {case.dtype}" + " backward" * case.backward
        ratios.setdefault(group, []).append(ours["us"] / theirs["us"])
        line = f"{case!s:<66}{ours['us']:10.1f}{theirs['us']:10.1f}{ratios[group][-1]:7.2f}"
        if "floor_us" in theirs:
            over_floor = ours["us"] / min(ours["floor_us"], theirs["floor_us"])
            ratios.setdefault(group + ", over the floor", []).append(over_floor)
            line += f"  {over_floor:.2f} of the floor"
        print(line if agrees else line + "  DIFFERS", flush=True)
    print(f"\n{'':<44}{'geometric mean':>14}{'worst':>7}")
    for group, some in ratios.items():
        print(f"{group:<44}{statistics.geometric_mean(some):14.2f}{max(some):7.2f}")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
