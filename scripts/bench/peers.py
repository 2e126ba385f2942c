#!/usr/bin/env python3
"""Verifies and times hop and its peers, with one timer for all.

They run on one NVIDIA GPU or, with HOP_DEVICE=cpu, on $OMP_NUM_THREADS threads of the CPU.
Writes FOLDER/PEER.csv and prints a report.
Exits with 1 if one of hop's rows is missing or unverified.
"""

import argparse
import sys
from pathlib import Path

import programs
from comparison import results, schedule, verdict
from comparison.cases import DRAWN, DRAWN_FAMILY, TABLES, Case, read_table, row_range
from comparison.machine import ON_GPU
from comparison.roster import CPU_PEERS, GPU_PEERS, PEERS
from report import existing_folder, report

LARGEST_CPU_FOOTPRINT = 4e9


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER")
    usual = GPU_PEERS if ON_GPU else CPU_PEERS
    add("peers", nargs="*", metavar="PEER", help=f"default: {', '.join(usual)}")
    add("--tables", nargs="+", default=[], metavar="TABLE", help=f"{', '.join(TABLES)} or a file")
    add("--draw", nargs="+", type=int, default=[], metavar="SEED", help="fresh, lopsided tables")
    add(
        "--draw-family",
        nargs="+",
        type=int,
        default=[],
        metavar="SEED",
        help="the family's rows at other lengths",
    )
    add("--ops", nargs="+", metavar="OP", help="only these ops")
    add("--direction", choices=("fwd", "bwd"))
    add("--rows", nargs="+", type=row_range, metavar="N[-M]", help="only these rows, from 0")
    add("--every", type=int, default=1, metavar="N", help="every Nth of the chosen rows")
    add("--max-mb", type=float, metavar="MB", help="only rows with no larger tensor")
    add(
        "--against",
        nargs="+",
        type=existing_folder,
        default=[],
        metavar="FOLDER",
        help="earlier results, for the peers that are not run now",
    )
    add("--once", action="store_true", help="do not measure hop's losing rows a second time")
    add("--svg", type=Path, metavar="FILE", help="draw the plot")
    add("--programs", action="store_true", help="run programs.py instead, with its own options")
    options = parser.parse_args()
    if unknown := [peer for peer in options.peers if peer not in PEERS]:
        parser.error(f"no peer is named {unknown[0]}; choose from {', '.join(PEERS)}")
    if options.every < 1:
        parser.error(f"--every must be at least 1, got {options.every}")
    if (least := min(options.draw + options.draw_family, default=0)) < 0:
        parser.error(f"a seed cannot be negative, got {least}")
    options.tables += [f"{DRAWN}{seed}" for seed in options.draw]
    options.tables += [f"{DRAWN_FAMILY}{seed}" for seed in options.draw_family]
    options.tables = options.tables or (TABLES if ON_GPU else ("miopen", "varied"))
    options.peers = [peer for peer in PEERS if peer in (options.peers or usual)]
    if ON_GPU and "numpy" in options.peers:
        parser.error("numpy needs HOP_DEVICE=cpu")
    return options


def choose_cases(options: argparse.Namespace) -> list[Case]:
    try:
        cases = [case for table in dict.fromkeys(options.tables) for case in read_table(table)]
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    if unknown := set(options.ops or ()) - {case.op for case in cases}:
        sys.exit(f"these tables have no op named {', '.join(sorted(unknown))}")
    return [
        case
        for case in cases
        if (not options.ops or case.op in options.ops)
        and options.direction in (None, case.direction)
        and (not options.rows or any(case.row in rows for rows in options.rows))
        and (options.max_mb is None or case.largest_bytes <= options.max_mb * 1e6)
        and (ON_GPU or case.footprint <= LARGEST_CPU_FOOTPRINT)
    ][:: options.every]


def main() -> int:
    if "--programs" in sys.argv:
        return programs.main([word for word in sys.argv[1:] if word != "--programs"])
    options = parse_options()
    if not (cases := choose_cases(options)):
        sys.exit("no row matches")
    folder, folders = options.folder, [*options.against, options.folder]
    folder.mkdir(parents=True, exist_ok=True)
    if "hop" in options.peers:
        (folder / f"{results.SECOND_RUN}.csv").unlink(missing_ok=True)

    schedule.measure(options.peers, cases, folder)
    if "hop" in options.peers and not options.once:
        losses = verdict.losses(results.read_folders(folders, list(PEERS)))
        if again := [loss.case for loss in losses if loss.case in cases]:
            schedule.measure(["hop"], again, folder, name=results.SECOND_RUN)
    return report(folders, options.svg)


if __name__ == "__main__":
    sys.exit(main())
