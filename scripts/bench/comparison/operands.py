"""Draws the peers' inputs, in the layouts and from the distributions of ../inputs.lua."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .cases import Case, Shape
from .device import DEVICE
from .machine import ON_GPU

LARGEST_SUMMAND = 127
SCATTER = 2654435761
# A sum of this many random signs stays far below 256, up to which bfloat16 counts exactly.
MOST_SIGNS = 512
# On the CPU, PyTorch draws on one thread. Values repeat there after this many, which is a prime.
PERIOD = 1_000_003


def draw(case: Case) -> list[Tensor]:
    """The tensors that hop's call takes, all dense: `viewer` gives them their layout."""
    torch.manual_seed(case.row)
    if case.is_extreme and not case.is_forward:
        base = _values(case, _base_shape(case.layout, case.shape))
        x = _view(torch, case.layout, case.shape, base)
        y = getattr(torch, case.op)(x, case.axes, keepdim=True).contiguous()
        count = (x == y).sum(case.axes, keepdim=True, dtype=torch.int32).contiguous()
        return [_values(case, case.result_shape), base, y, count]

    shape = case.shape if case.is_forward else case.result_shape
    first = _values(case, _base_shape(case.layout, shape))
    if case.op == "gather":
        return [first, _indices(case)]
    if case.group == "matrix_set_diag fwd":
        return [first, _values(case, case.packed_shape)]
    return [first]


def draw_exact_in_16_bits(case: Case) -> list[Tensor]:
    """Operands of gather's backward whose sums even a 16-bit accumulator gets right."""
    dy, indices = draw(case)
    batch, outer, rows, inner = case.folded
    dy.sign_()
    repeats = torch.bincount(indices.flatten(), minlength=rows)[indices]
    if repeats.max() > MOST_SIGNS:
        kept = torch.rand(indices.shape, device=DEVICE) * repeats < MOST_SIGNS
        dy.view(batch, outer, case.picks, inner).mul_(kept.view(batch, 1, case.picks, 1))
    return [dy, indices]


def viewer(case: Case, xp: Any) -> Callable[..., list[Any]]:
    """A function from drawn operands to the case's views of them. `xp` is torch or jax.numpy."""
    saves_x = case.is_extreme and not case.is_forward
    position = 1 if saves_x else 0
    layout, shape = case.layout, case.shape if case.is_forward or saves_x else case.result_shape

    def view(*drawn: Any) -> list[Any]:
        viewed = list(drawn)
        viewed[position] = _view(xp, layout, shape, drawn[position])
        return viewed

    return view


def _base_shape(layout: str, shape: Shape) -> Shape:
    match layout:
        case "transposed":
            return (*shape[:-2], shape[-1], shape[-2])
        case "misaligned":
            return (math.prod(shape) + 1,)
        case "stepped":
            return (*shape[:-1], 2 * shape[-1])
    return shape


def _view(xp: Any, layout: str, shape: Shape, base: Any) -> Any:
    if layout == "transposed":
        return xp.swapaxes(base, -2, -1)
    if layout == "misaligned":
        return base[1:].reshape(shape)
    if layout == "stepped":
        return base[..., ::2]
    if layout == "flipped":
        return xp.flip(base, (-1,))  # PyTorch has no negative strides, so in eager mode it copies
    return base


def _values(case: Case, shape: Shape) -> Tensor:
    values = torch.empty(shape, dtype=getattr(torch, case.dtype), device=DEVICE)
    first, *repeats = [values] if ON_GPU else values.view(-1).split(PERIOD)
    if case.sums:
        first.random_(-LARGEST_SUMMAND, LARGEST_SUMMAND + 1)
    else:
        first.normal_()
    for part in repeats:
        part.copy_(first[: len(part)])
    return values


def _indices(case: Case) -> Tensor:
    shape, bound = case.indices_shape, case.folded[2]
    match case.distribution:
        case "equal":
            return torch.full(shape, bound // 2, device=DEVICE)
        case "zipf":
            ranks = bound ** torch.rand(shape, dtype=torch.float64, device=DEVICE)
            return ranks.long() * SCATTER % bound
    return torch.randint(bound, shape, device=DEVICE)
