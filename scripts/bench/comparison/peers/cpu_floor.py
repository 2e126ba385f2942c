"""The C library, on every thread, moving the bytes which a case cannot avoid."""

import ctypes
import subprocess
import tempfile
import time
from functools import cache
from typing import Any

import numpy as np

from ..cases import Case
from ..reference import WrongResultError
from .runner import Runner

# Bytes that are read but not written are searched for a 0, which they do not hold.
SOURCE = r"""
#include <omp.h>
#include <string.h>

static int share(const char *in, char *out, long reads, long writes, long part, long parts) {
  long both = reads < writes ? reads : writes, rest = reads + writes - 2 * both;
  long first = both * part / parts, count = both * (part + 1) / parts - first;
  memcpy(out + first, in + first, count);
  first = both + rest * part / parts, count = both + rest * (part + 1) / parts - first;
  if (reads > writes) return memchr(in + first, 0, count) != NULL;
  memset(out + first, 0, count);
  return 0;
}

int stream(const char *in, char *even, char *odd, long reads, long writes, long calls) {
  int found = 0;
  for (long call = 0; call < calls; call++) {
    char *out = call % 2 ? odd : even;
    if (reads + writes < 1 << 18) {
      found |= share(in, out, reads, writes, 0, 1);
      continue;
    }
#pragma omp parallel reduction(| : found)
    found |= share(in, out, reads, writes, omp_get_thread_num(), omp_get_num_threads());
  }
  return found;
}"""


@cache
def _stream() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-O2", "-fopenmp", "-fPIC", "-shared", "-xc", "-", "-o", f"{folder}/f.so"]
        subprocess.run(command, input=SOURCE, text=True, check=True)
        stream = ctypes.CDLL(f"{folder}/f.so").stream
    stream.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_long] * 3
    return stream


class Floor(Runner):
    """Reads from one buffer, and writes to two in turn."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        reads, writes = case.traffic
        self.source = np.full(reads, 1, np.uint8)
        self.sinks = [np.full(writes, 2, np.uint8) for _ in range(2)]

    def run(self, calls: int) -> float:
        stream, addresses = _stream(), [a.ctypes.data for a in (self.source, *self.sinks)]
        began = time.perf_counter()
        stream(*addresses, len(self.source), len(self.sinks[0]), calls)
        return (time.perf_counter() - began) / calls * 1e6

    def verify(self) -> None:
        self.run(1)
        sink = self.sinks[0]
        if sink.max() > 1 or np.count_nonzero(sink) != min(len(self.source), len(sink)):
            raise WrongResultError("the floor did not write all of its bytes")
