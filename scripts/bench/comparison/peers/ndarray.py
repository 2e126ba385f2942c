"""NumPy, which has one thread and no autograd. It moves bfloat16 as int16."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import operands
from ..cases import Case
from ..formulas import Formula, band_coordinates
from .runner import Call, FrameworkRunner


def _gather(case: Case) -> Formula:
    axis, folded, shape = case.axes[0], case.folded, case.result_shape
    batch, outer, _, inner = folded
    batches = np.arange(batch)[:, None]

    def batched(x: Any, indices: Any) -> Any:
        spread = indices.reshape(batch, 1, -1, 1)
        return np.take_along_axis(x.reshape(folded), spread, 2).reshape(shape)

    def scatter(dy: Any, indices: Any) -> Any:
        dx = np.zeros(folded, dy.dtype)
        terms = dy.reshape(batch, outer, -1, inner).swapaxes(1, 2)
        np.add.at(dx.swapaxes(1, 2), (batches, indices.reshape(batch, -1)), terms)
        return dx.reshape(case.shape)

    if not case.is_forward:
        return scatter
    return batched if case.batch_dims else lambda x, indices: x.take(indices, axis)


def _pad(case: Case) -> Formula:
    """np.pad spends some 20 µs in Python."""
    interior, shape = case.interior, case.result_shape

    def pad(x: Any) -> Any:
        y = np.zeros(shape, x.dtype)
        y[interior] = x
        return y

    return pad if case.is_forward else lambda dy: dy[interior].copy()


def _diagonals(case: Case) -> Formula:
    """Coordinates are worked out once."""
    k, shape, is_band = case.k[0], case.matrix_shape, case.is_band
    rows, columns, used = band_coordinates(case, np, np.arange)()
    slots = (..., *used.nonzero())
    cells: tuple[Any, ...] = (..., rows[used], columns[used])
    if not is_band:
        first = max(k, 0) + max(-k, 0) * shape[-1]
        cells = (..., slice(first, first + rows.size * (shape[-1] + 1), shape[-1] + 1))

    def extract(matrix: Any) -> Any:
        if is_band:
            return np.ascontiguousarray(np.where(used, matrix[..., rows, columns], 0))
        return matrix.diagonal(k, -2, -1).copy()

    def write(matrix: Any, values: Any) -> Any:
        (matrix if is_band else matrix.reshape(*shape[:-2], -1))[cells] = values
        return matrix

    def unpack(matrix: Any, packed: Any) -> Any:
        return write(matrix, packed[slots] if is_band else packed)

    formulas: dict[str, Formula] = {
        "trace fwd": lambda x: x.trace(k, -2, -1),
        "trace bwd": lambda dy: write(np.zeros(shape, dy.dtype), dy[..., None]),
        "matrix_diag fwd": lambda d: unpack(np.zeros(shape, d.dtype), d),
        "matrix_diag_part bwd": lambda dy: unpack(np.zeros(shape, dy.dtype), dy),
        "matrix_set_diag fwd": lambda x, d: unpack(x.copy(), d),
        "matrix_set_diag bwd": lambda dy: (write(dy.copy(), 0), extract(dy)),
    }
    return formulas.get(case.group, extract)


def _formula(case: Case) -> Formula:
    if case.is_extreme and case.is_forward:
        extreme = np.maximum if case.op == "amax" else np.minimum
        return partial(extreme.reduce, axis=case.axes, keepdims=True)
    if case.is_extreme:
        return lambda dy, x, y, count: np.where(x == y, (dy / count).astype(x.dtype), 0)
    return {"gather": _gather, "pad": _pad}.get(case.op, _diagonals)(case)


class Numpy(FrameworkRunner):
    """Views are made before the clock starts."""

    def bind(self, drawn: list[Tensor]) -> Call:
        arrays = [(t.view(torch.int16) if t.dtype == torch.bfloat16 else t).numpy() for t in drawn]
        return partial(_formula(self.case), *operands.viewer(self.case, np)(*arrays))

    def to_torch(self, result: Any) -> list[Tensor]:
        arrays = result if isinstance(result, tuple) else (result,)
        tensors = [torch.from_numpy(np.asarray(array)) for array in arrays]
        return [t.view(torch.bfloat16) if t.dtype == torch.int16 else t for t in tensors]
