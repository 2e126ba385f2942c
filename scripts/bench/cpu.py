#!/usr/bin/env python3
"""Times single ops on the CPU against eager PyTorch, and prints PyTorch's time over hop's.

cpu.py functions         every element-wise function, in each direction
cpu.py TABLE.csv         the rows of a table such as cases/family.csv, cut down in size
cpu.py drawn --seed 7    softmax, the norms and the losses on drawn shapes
"""

import argparse
import csv
import ctypes
import functools
import math
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any, NamedTuple

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
import numpy as np
import torch
import torch.nn.functional as F
from comparison.family import formulas, table
from comparison.programs.table import Array
from torch import Tensor


class Case(NamedTuple):
    op: str
    direction: str
    dtype: str
    shape: list[int]
    options: dict[str, Any]


class Input(NamedTuple):
    shape: Sequence[int]
    dtype: str
    values: str | int  # a distribution, or the bound of integers


Answer = tuple[Case, float, float, bool]

PERIOD = 100_003  # an input repeats this many random values
SAMPLES = 100  # of each result's elements are compared
UNARY = str.split("""neg abs sign floor ceil round trunc sqrt rsqrt exp exp2 expm1 log log2 log1p
    sin cos tan asin acos atan sinh cosh tanh erf erfc sigmoid log_sigmoid relu leaky_relu elu silu
    softplus gelu clamp isnan isinf isfinite""")
BINARY = str.split("""add sub mul div pow maximum atan2 logaddexp remainder floor_divide lt eq
    logical_xor""")
BITWISE = str.split("bitwise_and bitwise_or bitwise_xor left_shift right_shift")
ON_INTEGERS = str.split("""neg abs sign relu clamp bitwise_not add mul maximum remainder
    floor_divide lt""")
NO_SLOPE = str.split("""sign floor ceil round trunc isnan isinf isfinite floor_divide lt eq
    logical_xor add""")
DOMAINS = dict.fromkeys(["sqrt", "rsqrt", "log", "log2", "log1p", "pow"], "positive")
DOMAINS |= {"asin": "fraction", "acos": "fraction"}
IN_PYTORCH = {
    "log_sigmoid": F.logsigmoid,
    "left_shift": torch.bitwise_left_shift,
    "right_shift": torch.bitwise_right_shift,
}
ROWS = str.split("""softmax log_softmax logsumexp var rms_norm layer_norm group_norm batch_norm
    cross_entropy smooth_l1_loss""")
OTHER_CATEGORIES = ("scans", "sorts", "selection", "indexing", "windows")
OTHERS = {op: name for op, name in table.CATEGORY_OF.items() if name in OTHER_CATEGORIES}


def function_cases(elements: int) -> Iterator[Case]:
    for dtype in ("float32", "float64", "bfloat16", "float16", "int32", "int64", "uint8"):
        is_float = "float" in dtype
        for op in UNARY + BINARY if is_float else ON_INTEGERS + BITWISE:
            variants: dict[str, list[dict[str, Any]]] = {
                "clamp": [{"min": 0, "max": 2}],
                "gelu": [{}, {"approximate": "tanh"}],
            }
            for options in variants.get(op, [{}]):
                for direction in ("fwd", "bwd") if is_float and op not in NO_SLOPE else ("fwd",):
                    yield Case(op, direction, dtype, [elements], options)


def cut_down(case: Case, elements: int) -> Case:
    """A case that is too large loses rows or examples. Only a vector loses length."""
    shape, options = list(case.shape), dict(case.options)
    axis = int(0 in (options.get("axis"), options.get("axes")))
    least = 8 if len(shape) == 2 else 1
    shape[axis] = min(shape[axis], max(least, elements * shape[axis] // math.prod(shape)))
    if len(shape) == 1 and "k" in options:
        options["k"] = math.ceil(options["k"] * shape[0] / case.shape[0])
    if options.get("segments", 0) > shape[0] // 16:
        options["segments"] = math.ceil(options["segments"] * shape[0] / case.shape[0])
    if "picks" in options:
        options["picks"] = min(options["picks"], elements)
    return case._replace(shape=shape, options=options)


def table_cases(path: str, elements: int) -> Iterator[Case]:
    with open(path) as file:
        for row in table.to_cases(path, csv.DictReader(file)):
            if row.op in ROWS or row.op in OTHERS:
                case = Case(row.op, row.direction, row.dtype, list(row.shape), row.options)
                yield cut_down(case, elements)


def drawn_cases(seed: int, elements: int) -> Iterator[Case]:
    draw = random.Random(seed)
    for op in ROWS * 4:
        count, width = elements ** draw.uniform(0.7, 1), round(2 ** draw.uniform(3, 15))
        shape, options = [math.ceil(count / width) + 1, width], {}
        if op in ("group_norm", "batch_norm"):
            groups, side = draw.randint(1, 32), draw.randint(3, 90)
            channels = groups * draw.randint(1, 8)
            shape = [math.ceil(count / channels / side**2), channels, side, side]
            options = {"groups": groups} if op == "group_norm" else {}
        elif op in ("softmax", "log_softmax", "logsumexp", "var"):
            options = {"axis" if "softmax" in op else "axes": draw.choice([-1, -1, 0])}
        dtype = draw.choice(["float32", "float32", "bfloat16", "float16", "float64"])
        yield from (Case(op, direction, dtype, shape, options) for direction in ("fwd", "bwd"))


def inputs_of(case: Case) -> list[Input]:
    op, shape, dtype = case.op, case.shape, case.dtype
    if op in ROWS or op in OTHERS:
        variables, constants = table.inputs_of(op, Array(tuple(shape), dtype), case.options)
        return [Input(a.shape, a.dtype, a.bound or "normal") for a in variables + constants]
    x = Input(shape, dtype, DOMAINS.get(op, "normal") if "float" in dtype else 100)
    if op in BINARY + BITWISE:
        return [x, Input(shape, dtype, "normal" if "float" in dtype else 8)]
    return [x]


class Worker:
    """Times hop, in a child process, and PyTorch in turn."""

    def __init__(self, options: argparse.Namespace, folder: str) -> None:
        self.options, self.folder = options, Path(tempfile.mkdtemp(dir=folder))
        torch.set_num_threads(options.threads)
        self.hop = subprocess.Popen(
            [options.hopsh, "--device", "cpu", Path(__file__).with_suffix(".lua")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": str(options.threads)},
        )

    def make(self, given: Input, seed: int) -> tuple[Tensor, dict[str, Any]]:
        """Gives a tensor, and how hop makes the same."""
        path = self.folder / f"{given.values}-{seed}.npy"
        if not path.exists():
            np.save(path, random_values(given.values, seed))
        values = torch.from_numpy(np.load(path)).to(getattr(torch, given.dtype))
        count = math.prod(given.shape)
        tensor = values.repeat(count // PERIOD + 1)[:count].reshape(given.shape)
        return tensor, {"file": str(path), "dtype": given.dtype, "shape": list(given.shape)}

    def time(self, case: Case) -> Answer:
        """Gives the case, hop's seconds, PyTorch's, and whether their results agree."""
        made = [self.make(given, seed) for seed, given in enumerate(inputs_of(case))]
        tensors, inputs = zip(*made, strict=True)
        dy = None
        calls = self.options.calls * (1 if math.prod(case.shape) > 1 << 17 else 5)
        job: dict[str, Any] = {"op": case.op, "inputs": inputs, "calls": calls, "samples": SAMPLES}
        job["options"] = case.options
        if case.direction == "bwd":
            shape = function_of(case)(*tensors).shape
            dy, job["dy"] = self.make(Input(shape, case.dtype, "normal"), len(inputs))
            job["variables"] = sum(t.is_floating_point() for t in tensors)
        expected = sample(bind(reference_of(case), [widened(t) for t in tensors], widened(dy))())
        run = bind(function_of(case), tensors, dy)
        theirs = min(seconds_of(run) for _ in range(calls + 1))
        if self.options.threads > 1:
            time.sleep(0.01)  # until PyTorch's threads stop spinning
        print(in_lua(job), file=self.hop.stdin, flush=True)
        assert self.hop.stdout
        ours, *actual = map(float, self.hop.stdout.readline().split())
        return case, ours, theirs, agree(np.array(actual), expected, case.dtype)


def function_of(case: Case) -> Callable[..., Any]:
    """Of several results it gives the first."""
    known = formulas.FORMULAS | IN_PYTORCH
    function = known.get(case.op) or getattr(F, case.op, None) or getattr(torch, case.op)
    bound = functools.partial(function, **case.options)
    return (lambda x: bound(x)[0]) if case.op in ("cummax", "sort", "topk", "kthvalue") else bound


def reference_of(case: Case) -> Callable[..., Any]:
    """PyTorch's topk may pick any of equal values."""
    if case.op != "topk":
        return function_of(case)
    return lambda x: x.sort(descending=True, stable=True)[0][..., : case.options["k"]]


def bind(
    function: Callable[..., Any], tensors: Sequence[Tensor], dy: Tensor | None
) -> Callable[[], Any]:
    if dy is None:
        return functools.partial(function, *tensors)
    variables = [t.requires_grad_() for t in tensors if t.is_floating_point()]
    y = function(*tensors)
    return functools.partial(torch.autograd.grad, y, variables, dy, retain_graph=True)


def widened(tensor: Any) -> Any:
    """PyTorch's own 16-bit results are too rough to compare with."""
    is_narrow = tensor is not None and tensor.dtype in (torch.float16, torch.bfloat16)
    return tensor.float() if is_narrow else tensor


def random_values(kind: str | int, seed: int) -> Any:
    generator = np.random.default_rng(seed)
    if isinstance(kind, int):
        return generator.integers(1, kind, PERIOD)
    normal = generator.standard_normal(PERIOD, np.float32)
    return {"normal": normal, "positive": abs(normal) + 0.1, "fraction": np.tanh(normal / 2)}[kind]


def in_lua(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{k}={in_lua(v)}" for k, v in value.items() if v is not None) + "}"
    return (
        "{" + ",".join(map(in_lua, value)) + "}" if isinstance(value, list | tuple) else repr(value)
    )


def seconds_of(run: Callable[[], Any]) -> float:
    """On one thread it is CPU time, to which other programs add little."""
    now = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    start = now()
    run()
    return now() - start


def sample(results: Any) -> Any:
    results = results if isinstance(results, tuple) else [results]
    return torch.cat([r.reshape(-1)[:: r.numel() // SAMPLES + 1].double() for r in results]).numpy()


def agree(actual: Any, expected: Any, dtype: str) -> bool:
    share = {"float64": 1e-9, "float32": 1e-3, "float16": 2e-3, "bfloat16": 1e-2}.get(dtype, 0)
    if dtype == "float16":
        expected = torch.from_numpy(expected).half().double().numpy()  # it may overflow
    typical = abs(expected[np.isfinite(expected)]).sum() / len(expected)
    return np.allclose(
        actual, expected, share, share * typical + 2**-24 * (dtype == "float16"), equal_nan=True
    )


def work(
    options: argparse.Namespace,
    cases: list[Case],
    processors: list[int],
    folder: str,
    answers: "SimpleQueue[Answer | None]",
) -> None:
    try:
        os.sched_setaffinity(0, processors)
        worker = Worker(options, folder)
        for case in cases:
            answers.put(worker.time(case))
    finally:
        answers.put(None)


def measure(options: argparse.Namespace, cases: list[Case], folder: str) -> Iterator[Answer]:
    processors = sorted(os.sched_getaffinity(0))
    answers: SimpleQueue[Any] = multiprocessing.SimpleQueue()
    for job in range(options.jobs):
        own = processors[job * len(processors) // options.jobs :][: options.threads]
        arguments = options, cases[job :: options.jobs], own, folder, answers
        multiprocessing.get_context("fork").Process(target=work, args=arguments).start()
    for _ in range(options.jobs):
        yield from iter(answers.get, None)


def keep_freed_memory() -> None:
    """Spares PyTorch the page faults of each large result, as hop's cache does for hop."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases")
    parser.add_argument("--ops", nargs="+")
    parser.add_argument("--elements", type=int, default=1 << 22, help="about the most in a tensor")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1, help="for hop and for PyTorch")
    parser.add_argument(
        "--jobs", type=int, default=1, help="rows at once, on processors of their own"
    )
    parser.add_argument("--calls", type=int, default=5, help="of which the quickest counts")
    parser.add_argument("--keep-memory", action="store_true", help=keep_freed_memory.__doc__)
    parser.add_argument("--hopsh", default=Path(os.environ.get("HOP_BUILD", "build")) / "hopsh")
    options = parser.parse_args()
    if options.cases == "functions":
        listed = function_cases(options.elements)
    elif options.cases == "drawn":
        listed = drawn_cases(options.seed, options.elements)
    else:
        listed = table_cases(options.cases, options.elements)
    cases = [case for case in listed if case.op in (options.ops or [case.op])]
    if options.keep_memory:
        keep_freed_memory()
    ratios, failures = defaultdict(list), len(cases)
    with tempfile.TemporaryDirectory() as folder:
        for case, ours, theirs, agrees in measure(options, cases, folder):
            print(
                f"{theirs / ours:6.2f} {ours * 1e6:8.0f} us",
                *case,
                "" if agrees else "DIFFERS",
                flush=True,
            )
            failures -= agrees
            groups = [case.direction, f"{case.direction} {case.dtype}"]
            if case.op in OTHERS:
                groups = [f"{OTHERS[case.op]}, {case.direction}"]
            for group in groups:
                ratios[group].append(theirs / ours)
    for group, values in sorted(ratios.items()):
        mean, slower = statistics.geometric_mean(values), sum(value < 0.95 for value in values)
        print(f"{group}: {mean:.2f} over {len(values)} rows, of which {slower} are under 0.95")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
