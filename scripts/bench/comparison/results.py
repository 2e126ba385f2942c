"""Measurements, and the CSV file that holds those of one peer."""

import csv
import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from .cases import Case, read_table

SECOND_RUN = "hop-again"  # hop's losing rows, measured once more


@dataclass(frozen=True)
class Measurement:
    """Times are per call. A row with an `error` has none."""

    kernel_us: float = math.nan
    wall_us: float = math.nan
    kernels: float = math.nan
    rounds: int = 0
    sums_in_16_bits: bool = False
    error: str = ""
    threads: int = 0  # on the CPU, where `kernel_us` is the wall time too


MISSING = Measurement(error="missing")

Measurements = dict[Case, Measurement]
Results = dict[str, Measurements]  # by peer


def write(path: Path, measurements: Measurements) -> None:
    """Replaces the file at once, so that a run that is cut short leaves a whole one."""
    columns = ["table", "row", "op", "direction", "dtype", "bytes"]
    draft = path.with_suffix(".draft")
    with draft.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns + [field.name for field in fields(Measurement)])
        for case, measurement in measurements.items():
            about = [case.table, case.row, case.op, case.direction, case.dtype, case.bytes_moved]
            values = asdict(measurement).values()
            writer.writerow(about + [round(v, 3) if isinstance(v, float) else v for v in values])
    draft.replace(path)


def read(path: Path) -> Measurements:
    measurements = {}
    with path.open(newline="") as file:
        for cells in csv.DictReader(file):
            table, row = read_table(cells["table"]), int(cells["row"])
            if row >= len(table) or table[row].bytes_moved != int(cells["bytes"]):
                raise ValueError(f"{path}: row {row} of {cells['table']} is now another case")
            measurements[table[row]] = Measurement(
                kernel_us=float(cells["kernel_us"]),
                wall_us=float(cells["wall_us"]),
                kernels=float(cells["kernels"]),
                rounds=int(cells["rounds"]),
                sums_in_16_bits=cells["sums_in_16_bits"] == "True",
                error=cells["error"],
                threads=int(cells.get("threads") or 0),
            )
    return measurements


def read_folders(folders: list[Path], peers: list[str]) -> Results:
    """A later folder replaces the rows that it has, and with hop's rows their second run."""
    results: Results = {}
    for folder in folders:
        for peer in [*peers, SECOND_RUN]:
            if (path := folder / f"{peer}.csv").exists():
                measurements = read(path)
                results.setdefault(peer, {}).update(measurements)
                if peer == "hop":
                    earlier = results.get(SECOND_RUN, {})
                    results[SECOND_RUN] = {c: earlier[c] for c in earlier if c not in measurements}
    return results
