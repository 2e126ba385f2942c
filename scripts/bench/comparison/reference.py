"""The right result of a case, by other means than any peer uses, and the check against it."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from .cases import Case
from .machine import ON_GPU

# The elements that are widened at a time. On the CPU, larger temporaries cost their page faults.
CHUNK_ELEMENTS = 1 << 27 if ON_GPU else 1 << 21
DIVISION_ULPS = 2  # Triton and XLA divide with an instruction that promises no more


class WrongResultError(Exception):
    """A result differs from the reference."""


def verify(case: Case, operands: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Compares every element. Copies and sums must be exact: the summands are small integers."""
    if ON_GPU or case.is_forward or not case.is_extreme or results[0].shape != case.shape:
        _compare(case, operands, results)
        return
    # The slices of an extreme do not depend on each other, so a few are taken at a time.
    (dx,), (dy, x, *_) = results, operands
    axis = dy.shape.index(max(dy.shape))
    count = min(-(-x.numel() // CHUNK_ELEMENTS), dy.shape[axis])
    for dy_part, x_part, dx_part in zip(*(t.chunk(count, axis) for t in (dy, x, dx)), strict=True):
        _compare(case, (dy_part, x_part), [dx_part])


def _compare(case: Case, operands: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    compute = _forward if case.is_forward else _backward
    dtype = getattr(torch, case.dtype)
    for result, exact in zip(results, compute(case, *operands), strict=True):
        expected = exact.to(dtype)
        if result.shape != expected.shape or result.dtype != dtype:
            raise WrongResultError(
                f"got {result.dtype} {list(result.shape)}, expected {dtype} {list(expected.shape)}"
            )
        if torch.equal(result, expected):
            continue
        if case.is_extreme and not case.is_forward:
            limits = torch.finfo(dtype)
            allowed = expected.abs().clamp_(min=limits.tiny).mul_(DIVISION_ULPS * limits.eps)
            right = (result - expected).abs_() <= allowed.masked_fill_(exact == 0, 0)
        else:
            right = result == expected
        if not right.all():
            at = int(right.flatten().to(torch.uint8).argmin())
            raise WrongResultError(
                f"element {at} is {result.flatten()[at].item()}, "
                f"expected {expected.flatten()[at].item()}"
            )


def _forward(case: Case, x: Tensor, *others: Tensor) -> list[Tensor]:
    match case.op:
        case "trace":
            return [x.diagonal(case.k[0], -2, -1).double().sum(-1)]
        case "matrix_diag":
            return [_write_band(case, x.new_zeros(case.matrix_shape), x)]
        case "matrix_set_diag":
            return [_write_band(case, x.clone(), others[0])]
        case "matrix_diag_part":
            return [_read_band(case, x)]
        case "gather":
            batches = zip(x.reshape(case.folded), others[0].reshape(-1, case.picks), strict=True)
            return [torch.stack([x[:, i] for x, i in batches]).reshape(case.result_shape)]
        case "pad":
            y = x.new_zeros(case.result_shape)
            _interior(case, y).copy_(x)
            return [y]
    return [_extreme(case, x)]


def _backward(case: Case, dy: Tensor, *others: Tensor) -> list[Tensor]:
    match case.op:
        case "trace":
            dx = dy.new_zeros(case.shape)
            dx.diagonal(case.k[0], -2, -1).copy_(dy[..., None])
            return [dx]
        case "matrix_diag":
            return [_read_band(case, dy)]
        case "matrix_set_diag":
            cleared = _write_band(case, dy.clone(), dy.new_zeros(case.packed_shape))
            return [cleared, _read_band(case, dy)]
        case "matrix_diag_part":
            return [_write_band(case, dy.new_zeros(case.shape), dy)]
        case "gather":
            return [_scatter_sum(case, dy, others[0])]
        case "pad":
            return [_interior(case, dy)]
    ties = others[0] == _extreme(case, others[0])
    share = dy.double() / ties.sum(case.axes, keepdim=True, dtype=torch.int32)
    return [ties * share.float()]


def _extreme(case: Case, x: Tensor) -> Tensor:
    for axis in case.axes:
        x = (x.max if case.op == "amax" else x.min)(axis, keepdim=True).values
    return x


def _interior(case: Case, padded: Tensor) -> Tensor:
    for axis, (before, _) in enumerate(case.pads):
        padded = padded.narrow(axis, before, case.shape[axis])
    return padded


def _diagonals(case: Case, matrix: Tensor, packed: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Views of each diagonal and its packed slots: upper ones align right, lower ones left."""
    for k in range(case.k[0], case.k[-1] + 1):
        diagonal = matrix.diagonal(k, -2, -1)
        slots = packed.select(-2, case.k[-1] - k) if case.is_band else packed
        length = diagonal.shape[-1]
        yield diagonal, slots.narrow(-1, slots.shape[-1] - length if k >= 0 else 0, length)


def _write_band(case: Case, matrix: Tensor, packed: Tensor) -> Tensor:
    for diagonal, slots in _diagonals(case, matrix, packed):
        diagonal.copy_(slots)
    return matrix


def _read_band(case: Case, matrix: Tensor) -> Tensor:
    packed = matrix.new_zeros(case.packed_shape)
    for diagonal, slots in _diagonals(case, matrix, packed):
        slots.copy_(diagonal)
    return packed


def _scatter_sum(case: Case, dy: Tensor, indices: Tensor) -> Tensor:
    batch, outer, rows, inner = case.folded
    dx = dy.new_zeros((outer, batch * rows, inner), dtype=torch.float64)
    terms = dy.reshape(batch, outer, case.picks, inner).transpose(0, 1).flatten(1, 2)
    first_rows = torch.arange(batch, device=dy.device)[:, None] * rows
    targets = (indices.reshape(batch, case.picks) + first_rows).flatten()
    step = max(1, CHUNK_ELEMENTS // (outer * inner))
    for some_terms, some_targets in zip(terms.split(step, 1), targets.split(step), strict=True):
        dx.index_add_(1, some_targets, some_terms.double())
    return dx.view(outer, batch, rows, inner).transpose(0, 1).reshape(case.shape)
