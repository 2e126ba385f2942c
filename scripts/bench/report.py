#!/usr/bin/env python3
"""Reports on the CSV files that peers.py wrote. Needs no GPU and no PyTorch.

Exits with 1 if one of hop's rows is missing or unverified.
"""

import argparse
import sys
from pathlib import Path

from comparison import results, verdict
from comparison.roster import PEERS
from comparison.summary import summarize


def report(folders: list[Path], svg: Path | None) -> int:
    """Prints the report, and returns the exit status."""
    try:
        measured = results.read_folders(folders, list(PEERS))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    if not verdict.covered(measured):
        sys.exit(f"no results in {', '.join(map(str, folders))}")
    print(summarize(measured), end="", flush=True)
    if svg:
        from comparison.plot import draw  # only the plot needs matplotlib

        draw(measured, svg)
    return 1 if verdict.hop_failed(measured) else 0


def existing_folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders",
        nargs="+",
        type=existing_folder,
        metavar="FOLDER",
        help="a later one replaces the rows that it has",
    )
    parser.add_argument("--svg", type=Path, metavar="FILE", help="draw the plot")
    options = parser.parse_args()
    return report(options.folders, options.svg)


if __name__ == "__main__":
    sys.exit(main())
