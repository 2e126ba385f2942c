"""Each case as one fusable expression, for torch.compile and XLA.

`xp` is torch or jax.numpy. The expressions capture plain numbers, which both compilers fold.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .cases import Case
from .device import DEVICE

Formula = Callable[..., Any]


def formula(case: Case, xp: Any) -> Formula:
    """For every op but gather and pad, which each framework spells in its own way."""
    if case.is_extreme:
        if not case.is_forward:
            return lambda dy, x, y, count: xp.where(x == y, dy / count, 0)
        reduce, axes = getattr(xp, case.op), case.axes
        return lambda x: reduce(x, axes, keepdims=True)

    k, (rows, columns) = case.k[0], case.matrix_shape[-2:]
    arange = partial(torch.arange, device=DEVICE) if xp is torch else xp.arange
    extract, place = _extractor(case, xp, arange), _placer(case, xp, arange)

    def fill(value: Any, background: Any, low: int = k, high: int = case.k[-1]) -> Any:
        diagonal = arange(columns)[None, :] - arange(rows)[:, None]
        inside = diagonal == low if low == high else (diagonal >= low) & (diagonal <= high)
        return xp.where(inside, value, background)

    formulas: dict[str, Formula] = {
        "trace fwd": lambda x: x.diagonal(k, -2, -1).sum(-1),
        "trace bwd": lambda dy: fill(dy[..., None, None], 0),
        "matrix_diag fwd": lambda d: fill(place(d), 0),
        "matrix_diag bwd": extract,
        "matrix_diag_part fwd": extract,
        "matrix_diag_part bwd": lambda dy: fill(place(dy), 0),
        "matrix_set_diag fwd": lambda x, d: fill(place(d), x),
        "matrix_set_diag bwd": lambda dy: (fill(0, dy), extract(dy)),
    }
    return formulas[case.group]


def band_coordinates(case: Case, xp: Any, arange: Formula) -> Formula:
    """A function that gives each packed slot's row and column, and whether the slot is in use."""
    low, high, length = case.k[0], case.k[-1], case.packed_shape[-1]
    rows, columns = case.matrix_shape[-2:]

    def coordinates() -> tuple[Any, Any, Any]:
        diagonal = high - arange(high - low + 1)[:, None]
        along = arange(length)[None, :] - _lead(xp, diagonal, rows, columns, length)
        row, column = along - xp.clip(diagonal, None, 0), along + xp.clip(diagonal, 0, None)
        used = (along >= 0) & (row < rows) & (column < columns)
        return xp.clip(row, 0, rows - 1), xp.clip(column, 0, columns - 1), used

    return coordinates


def _lead(xp: Any, diagonal: Any, rows: int, columns: int, length: int) -> Any:
    """The unused slots before a packed diagonal: upper diagonals align to the right."""
    return xp.where(diagonal >= 0, length - xp.clip(columns - diagonal, None, rows), 0)


def _extractor(case: Case, xp: Any, arange: Formula) -> Formula:
    k, coordinates = case.k[0], band_coordinates(case, xp, arange)

    def extract_band(matrix: Any) -> Any:
        row, column, used = coordinates()
        return xp.where(used, matrix[..., row, column], 0)

    return extract_band if case.is_band else lambda matrix: matrix.diagonal(k, -2, -1)


def _placer(case: Case, xp: Any, arange: Formula) -> Formula:
    """A function from packed diagonals to a matrix that is right inside the band."""
    low, high, length = case.k[0], case.k[-1], case.packed_shape[-1]
    rows, columns = case.matrix_shape[-2:]

    def place_band(packed: Any) -> Any:
        row, column = arange(rows)[:, None], arange(columns)[None, :]
        diagonal = xp.clip(column - row, low, high)
        slot = xp.minimum(row, column) + _lead(xp, diagonal, rows, columns, length)
        return packed[..., high - diagonal, xp.clip(slot, 0, length - 1)]

    if case.is_band:
        return place_band
    if low >= 0 and length == rows:
        return lambda packed: packed[..., None]
    return lambda packed: packed[..., xp.clip(arange(rows) + min(low, 0), 0, length - 1), None]
