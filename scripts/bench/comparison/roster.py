"""Who is measured on which rows, and whom hop must beat. Imports none of them."""

from dataclasses import dataclass

from .cases import TABLES, Case

# Under this, the peers that scatter with atomics are not held against a repeatable sum.
WIDE_SLICE_BYTES = 512


@dataclass(frozen=True)
class Entry:
    """`runner` is a class in the `peers` package. `compilers` processes share its rows."""

    runner: str
    tables: tuple[str, ...] = TABLES
    compilers: int = 0
    repeatable: bool = False


PEERS = {
    "floor": Entry("floor.Floor"),
    "hop": Entry("hop.Hop"),
    "eager": Entry("eager.Eager"),
    "compile": Entry("compiled.Compiled", compilers=12),
    "xla": Entry("xla.Xla", compilers=3),
    "deterministic": Entry("eager.Deterministic", tables=("embedding",), repeatable=True),
    "embedding": Entry("eager.Embedding", tables=("embedding",), repeatable=True),
}


def rivals(case: Case) -> list[str]:
    """The peers against which hop is judged on this row."""
    narrow = case.table == "embedding" and case.slice_bytes < WIDE_SLICE_BYTES
    return [
        name
        for name, entry in PEERS.items()
        if name not in ("floor", "hop")
        and case.table in entry.tables
        and (entry.repeatable or not narrow)
    ]
