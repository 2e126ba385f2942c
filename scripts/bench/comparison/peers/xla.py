"""XLA, through jax.jit."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch import Tensor

from .. import operands
from ..cases import Case
from ..device import synchronize
from ..formulas import Formula, formula
from .runner import Call, FrameworkRunner

# XLA never gives memory back, so larger cases compile when their process has the GPU to itself.
LARGEST_PRECOMPILED_BYTES = 1 << 30


def _gather(case: Case) -> Formula:
    batch, outer, rows, inner = case.folded

    def take(x: Any, indices: Any) -> Any:
        return x.at[:, indices].get(mode="promise_in_bounds")

    def scatter(dy: Any, indices: Any) -> Any:
        return jnp.zeros((outer, rows, inner), dy.dtype).at[:, indices].add(dy)

    one_batch = take if case.is_forward else scatter
    shape = case.result_shape if case.is_forward else case.shape
    return lambda source, indices: jax.vmap(one_batch)(
        source.reshape(batch, outer, -1, inner), indices.reshape(batch, -1)
    ).reshape(shape)


def _pad(case: Case) -> Formula:
    if case.is_forward:
        return lambda x: jnp.pad(x, case.pads)
    interior = case.interior
    return lambda dy: dy[interior]


def _returns_transposed(case: Case) -> bool:
    """XLA's results are row-major, but this gradient may keep the layout of `x`."""
    return case.is_extreme and not case.is_forward and case.layout == "transposed"


@cache
def _jit(case: Case) -> Formula:
    if case.op == "gather":
        body = _gather(case)
    else:
        body = _pad(case) if case.op == "pad" else formula(case, jnp)
    view = operands.viewer(case, jnp)

    def function(*drawn: Any) -> Any:
        result = body(*view(*drawn))
        return jnp.swapaxes(result, -2, -1) if _returns_transposed(case) else result

    jitted: Formula = jax.jit(function)
    return jitted


class Xla(FrameworkRunner):
    """XLA has no strided arrays, so the view is part of the function. Its indices are int32."""

    def bind(self, drawn: list[Tensor]) -> Call:
        narrowed = [t.int() if t.dtype == torch.int64 else t for t in drawn]
        synchronize()
        function, arrays = _jit(self.case), [jnp.from_dlpack(t) for t in narrowed]
        return lambda: function(*arrays)

    def wait(self, result: Any) -> None:
        jax.block_until_ready(result)
        synchronize()

    def to_torch(self, result: Any) -> list[Tensor]:
        tensors = [torch.from_dlpack(array) for array in jax.tree.leaves(result)]
        return [t.mT for t in tensors] if _returns_transposed(self.case) else tensors

    @classmethod
    def precompile(cls, case: Case) -> None:
        if case.footprint <= LARGEST_PRECOMPILED_BYTES:
            cls(case).run(1)
