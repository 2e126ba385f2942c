"""The rows of a family table: each one's tensors, and the bytes that it cannot avoid moving."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..cases import SECTOR, Case, Shape
from ..programs.table import Array
from . import extra_table

CATEGORIES = {
    "softmax, norms and cross entropy": "softmax log_softmax logsumexp var cross_entropy "
    "rms_norm layer_norm group_norm batch_norm",
    "element-wise layers": "smooth_l1_loss prelu glu gelu rope adam_step",
    "scans": "cumsum cummax logcumsumexp",
    "sorts": "sort",
    "selection": "topk kthvalue",
    "indexing": "take_along_axis scatter_add segment_sum",
    "windows": "pad max_pool avg_pool adaptive_avg_pool interpolate unfold",
    "hop.extra": extra_table.OPS,
}
CATEGORY_OF = {op: name for name, ops in CATEGORIES.items() for op in ops.split()}
# The backward of these reads only dy and any indices.
LINEAR = "cumsum sort topk kthvalue take_along_axis scatter_add segment_sum rope pad avg_pool"
LINEAR += " adaptive_avg_pool interpolate unfold"


@dataclass(frozen=True)
class FamilyCase(Case):
    """A backward gives the gradients of the first `variables` inputs."""

    settings: tuple[tuple[str, int | str | Shape], ...] = ()
    inputs: tuple[Array, ...] = ()
    results: tuple[Array, ...] = ()
    variables: int = 1

    def __str__(self) -> str:
        words = [f"{name}={value}".replace(" ", "") for name, value in self.settings]
        return " ".join([super().__str__(), *words])

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.settings)

    @property
    def category(self) -> str:
        name = CATEGORY_OF[self.op]
        return f"{name}, {self.direction}" if name == "selection" else name

    @property
    def result_shape(self) -> Shape:
        return self.results[0].shape

    @property
    def traffic(self) -> tuple[int, int]:
        x, (y, *indices) = self.inputs[0], self.results
        if self.is_forward:
            unread = 0
            if self.op == "take_along_axis":
                unread = max(0, x.bytes - SECTOR * math.prod(y.shape))
            return _bytes(self.inputs) - unread, _bytes(self.results)
        variables, constants = self.inputs[: self.variables], self.inputs[self.variables :]
        needed = [y, *constants]
        if self.op in LINEAR.split():
            needed += indices
        else:
            needed += [array for array in variables if array.shape == x.shape]
        return _bytes(needed), _bytes(variables)

    @property
    def footprint(self) -> int:
        return 3 * _bytes(self.inputs + self.results)


def _bytes(arrays: Iterable[Array]) -> int:
    return sum(array.bytes for array in arrays)


def inputs_of(op: str, x: Array, o: dict[str, Any]) -> tuple[list[Array], list[Array]]:
    """The variables and the constants."""
    shape = x.shape

    def floats(*lengths: int) -> Array:
        return Array(lengths, x.dtype)

    def indices(bound: int, *lengths: int) -> Array:
        return Array(lengths, "int64", "below", bound)

    match op:
        case "rms_norm":
            return [x, floats(shape[-1])], []
        case "layer_norm":
            return [x, floats(shape[-1]), floats(shape[-1])], []
        case "group_norm" | "batch_norm":
            return [x, floats(shape[1]), floats(shape[1])], []
        case "prelu":
            return [x, floats(shape[1])], []
        case "cross_entropy":
            return [x], [indices(shape[1], shape[0], *shape[2:])]
        case "smooth_l1_loss":
            return [x, x], []
        case "rope":
            return [x], [floats(shape[-2], shape[-1] // 2)] * 2
        case "adam_step":
            return [], [x, x, x, replace(x, values="positive")]
        case "take_along_axis":
            return [x], [indices(shape[-1], *shape[:-1], o["picks"])]
        case "scatter_add":
            picks = (*shape[:-1], o["picks"])
            return [x, floats(*picks)], [indices(shape[-1], *picks)]
        case "segment_sum":
            return [x], [indices(o["segments"], shape[0])]
    return extra_table.inputs(op, x, o)


def _result_shape(op: str, shape: Shape, o: dict[str, Any]) -> Shape:
    def without(axes: int | Shape) -> Shape:
        gone = [axis % len(shape) for axis in ([axes] if isinstance(axes, int) else axes)]
        return tuple(length for axis, length in enumerate(shape) if axis not in gone)

    def windows() -> Shape:
        room = (length + 2 * o.get("padding", 0) - o["size"] for length in shape[2:])
        return tuple(length // o["stride"] + 1 for length in room)

    match op:
        case "logsumexp" | "var":
            return without(o["axes"])
        case "kthvalue":
            return without(o.get("axis", -1))
        case "cross_entropy" | "smooth_l1_loss":
            return ()
        case "glu":
            return (*shape[:-1], shape[-1] // 2)
        case "topk" | "take_along_axis":
            return (*shape[:-1], o["k" if op == "topk" else "picks"])
        case "segment_sum":
            return (o["segments"], *shape[1:])
        case "pad":
            return (*shape[:2], *(length + 2 * o["by"] for length in shape[2:]))
        case "max_pool" | "avg_pool":
            return (*shape[:2], *windows())
        case "adaptive_avg_pool" | "interpolate":
            return (*shape[:2], *o["size"])
        case "unfold":
            return (shape[0], shape[1] * o["size"] ** 2, math.prod(windows()))
    return extra_table.result_shape(op, shape, o)


def _value(text: str) -> int | str | Shape:
    if text.isalpha():
        return text
    return tuple(map(int, text.split("x"))) if "x" in text else int(text)


def _to_case(table: str, cells: dict[str, str]) -> FamilyCase:
    op, dtype, shape = cells["op"], cells["dtype"], tuple(map(int, cells["shape"].split()))
    if op not in CATEGORY_OF:
        raise ValueError(f"the family has no op named {op}")
    pairs = (word.split("=") for word in cells["options"].split())
    options = {name: _value(text) for name, text in pairs}
    try:
        variables, constants = inputs_of(op, Array(shape, dtype), options)
        y = Array(_result_shape(op, shape, options), dtype)
    except KeyError as name:
        raise ValueError(f"{op} needs the option {name}") from None
    if op == "logcumsumexp":  # a dy of both signs cancels, which magnifies the rounding of y
        y = replace(y, values="positive")
    results = [y] * (3 if op == "adam_step" else 1)
    if op in ("cummax", "sort", "topk", "kthvalue"):
        results.append(Array(y.shape, "int64"))
    return FamilyCase(
        *(table, 0, op, "", dtype, shape),
        settings=tuple(options.items()),
        inputs=(*variables, *constants),
        results=tuple(results),
        variables=len(variables),
    )


def to_cases(table: str, rows: Iterable[dict[str, str]]) -> Iterator[FamilyCase]:
    number = 0
    for cells in rows:
        case = _to_case(table, cells)
        for direction in ("fwd", "bwd") if cells["direction"] == "both" else [cells["direction"]]:
            yield replace(case, row=number, direction=direction)
            number += 1
