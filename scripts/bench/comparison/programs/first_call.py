"""Times each program's first call, in a new process that has its inputs on the device."""

import csv
import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from .table import Program

BENCH = Path(__file__).resolve().parents[2]
HOPSH = BENCH.parents[1] / os.environ.get("HOP_BUILD", "build") / "hopsh"
LUA = 'print(dofile("programs.lua").first_call_us(require("dkjson").decode(io.read "a")))'
PATIENCE_S = 120

FirstCalls = dict[tuple[str, Program], float]  # microseconds, by peer; NaN if the call failed


def _time(peer: str, program: Program) -> float:
    with tempfile.TemporaryDirectory() as cache:
        if peer == "hop":
            command, request = [str(HOPSH), "-e", LUA], json.dumps(asdict(program)).encode()
        else:
            command, request = [sys.executable, "-m", __name__], pickle.dumps(program)
        cold = {"XDG_CACHE_HOME": cache, "CUDA_CACHE_DISABLE": "1"}
        environment = os.environ | cold | {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
        try:
            answer = subprocess.run(
                command,
                input=request,
                cwd=BENCH,
                env=environment,
                stdout=subprocess.PIPE,
                timeout=PATIENCE_S,
                check=True,
            )
            return float(answer.stdout.split()[-1])
        except (subprocess.SubprocessError, OSError) as error:
            print(f"{peer}'s first call failed on {program}: {error}", flush=True)
            return math.nan


def measure(peers: list[str], programs: list[Program], path: Path) -> FirstCalls:
    """Leaves some cores idle, so that the processes do not slow each other."""
    longest_first = sorted(programs, key=lambda program: program.formula != "chain")
    jobs = [(peer, program) for peer in sorted(peers) for program in longest_first]
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) * 7 // 8)) as pool:
        times = dict(zip(jobs, pool.map(lambda job: _time(*job), jobs), strict=True))
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["peer", "row", "op", "dtype", "first_call_us"])
        writer.writerows(
            [peer, p.row, p.op, p.dtype, round(us, 1)] for (peer, p), us in times.items()
        )
    return times


if __name__ == "__main__":
    from ..peers.programs import Compiled

    print(Compiled(pickle.load(sys.stdin.buffer)).run(1), flush=True)
    os._exit(0)  # an orderly exit of PyTorch takes a second
