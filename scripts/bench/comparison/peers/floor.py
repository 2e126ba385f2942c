"""A plain streaming kernel that moves the bytes which a case cannot avoid."""

import time
from functools import cache
from typing import Any

import cupy
import numpy as np
import torch

from ..cases import Case
from ..device import DEVICE, synchronize
from ..reference import WrongResultError
from .runner import Runner

THREADS = 256
VECTOR_BYTES = 16
VECTORS_THAT_FILL_A_GPU = 1 << 19

# A vector that is read but not written still decides a store, so the compiler must keep its load.
SOURCE = r"""
extern "C" __global__ void stream(const uint4* in, uint4* out, long long reads, long long writes) {
  long long at = blockIdx.x * (long long)(PER * 256) + threadIdx.x;
  uint4 v[PER];
  for (int k = 0; k < PER; k++)
    v[k] = at + k * 256 < reads ? in[at + k * 256] : make_uint4(at, 7, k, 9);
  for (int k = 0; k < PER; k++) {
    if (at + k * 256 < writes) out[at + k * 256] = v[k];
    else if ((v[k].x ^ v[k].y ^ v[k].z ^ v[k].w) == 0x9e3779b9u) out[0] = v[k];
  }
}"""


@cache
def _kernel(vectors_per_thread: int) -> Any:
    return cupy.RawKernel(f"#define PER {vectors_per_thread}\n{SOURCE}", "stream")


class Floor(Runner):
    """Reads from one buffer, and writes to two in turn."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        reads, writes = (-(-count // VECTOR_BYTES) for count in case.traffic)
        per_thread = 1 if max(reads, writes) < VECTORS_THAT_FILL_A_GPU else 2
        self.kernel = _kernel(per_thread)
        self.grid = (-(-max(reads, writes) // (per_thread * THREADS)),)
        self.source = torch.rand(reads * 4, device=DEVICE)
        self.sinks = [torch.full((writes * 4,), -1.0, device=DEVICE) for _ in range(2)]
        self.arguments = [
            tuple(np.int64(n) for n in (self.source.data_ptr(), sink.data_ptr(), reads, writes))
            for sink in self.sinks
        ]

    def run(self, calls: int) -> float:
        began = time.perf_counter()
        for call in range(calls):
            self.kernel(self.grid, (THREADS,), self.arguments[call % 2])
        synchronize()
        return (time.perf_counter() - began) / calls * 1e6

    def verify(self) -> None:
        self.run(1)
        sink = self.sinks[0]
        copied = min(len(self.source), len(sink))
        if not torch.equal(sink[:copied], self.source[:copied]) or (sink == -1).any():
            raise WrongResultError("the floor did not write all of its bytes")
