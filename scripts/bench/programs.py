#!/usr/bin/env python3
"""Verifies and times hop's arithmetic and functions against the floor, hop.compile against
torch.compile, and the ops in scripts/ops against eager PyTorch.

Writes FOLDER/programs/PEER.csv and prints a report.
Exits with 1 if one of hop's rows is missing or unverified.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from comparison import schedule
from comparison.cases import row_range
from comparison.programs import first_call, summary
from comparison.programs.table import GROUPS, programs
from comparison.roster import PEERS, Entry

ROSTER = {
    "floor": replace(PEERS["floor"], tables=GROUPS),
    "hop": Entry("programs.Hop", GROUPS, compilers=6),
    "eager": Entry("programs.Eager", ("kernels",)),
    "compile": Entry("programs.Compiled", ("compiled",), compilers=6),
}


def parse_options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER")
    add("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    add("--peers", nargs="+", choices=ROSTER, help="these alone, and each on every chosen row")
    add("--ops", nargs="+", metavar="OP", help="only rows whose first word is one of these")
    add("--rows", nargs="+", type=row_range, metavar="N[-M]", help="as the report has them")
    add("--no-first-call", action="store_true", help="do not time first calls with cold caches")
    add("--small", action="store_true", help="rehearse with small tensors")
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> int:
    options = parse_options(arguments)
    chosen = [
        program
        for program in programs(options.small)
        if program.table in options.groups
        and (not options.ops or program.formula in options.ops)
        and (not options.rows or any(program.row in rows for rows in options.rows))
    ]
    if not chosen:
        sys.exit("no row matches")
    roster = ROSTER
    if options.peers:
        roster = {peer: replace(ROSTER[peer], tables=GROUPS) for peer in options.peers}
    folder = options.folder / "programs"
    folder.mkdir(parents=True, exist_ok=True)

    # torch.compile's caches start empty. The first calls fill them for the timed ones.
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=f"{cache}/triton")
        compiled = [program for program in chosen if program.table == "compiled"]
        first = {}
        if compiled and not options.no_first_call:
            compilers = [peer for peer in ("hop", "compile") if peer in roster]
            first = first_call.measure(compilers, compiled, folder / "first-call.csv")
        results = schedule.measure(list(roster), list(chosen), folder, roster=roster)
    print(summary.summarize(chosen, results, first), end="", flush=True)
    return 1 if any(peer == "hop" for peer, _ in summary.failures(results, first)) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
