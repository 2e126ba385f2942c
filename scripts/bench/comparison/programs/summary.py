"""The report: each row's times, and which targets hold."""

import math
from collections import defaultdict

from ..results import MISSING, Results
from ..summary import markdown_table
from .first_call import FirstCalls
from .table import GROUPS, SMALL, Program

RIVALS = {"arithmetic": "floor", "compiled": "compile", "kernels": "eager", "functions": "floor"}


def _targets(
    program: Program, results: Results, first: FirstCalls
) -> dict[str, tuple[float, float]]:
    """By its name, hop's time over the rival's, and the most that this may be."""
    rival = RIVALS[program.table]
    ours, theirs = (results.get(peer, {}).get(program, MISSING) for peer in ("hop", rival))
    limit = 1.3 if program.formula == "transposed" else 1.1 if rival == "floor" else 1
    targets = {}
    if program.formula != "chain":
        targets["kernel"] = ours.kernel_us / theirs.kernel_us, limit
    if program.table == "compiled":
        if program.shape == SMALL:
            targets["wall"] = ours.wall_us / theirs.wall_us, 1 / 3
        times = [first.get((peer, program), math.nan) for peer in ("hop", rival)]
        targets["first call"] = times[0] / times[1], 0.1
    return targets


def _group(group: str, programs: list[Program], results: Results, first: FirstCalls) -> list[str]:
    peers = [peer for peer, sheet in results.items() if programs[0] in sheet]
    ratios: dict[str, list[tuple[float, float]]] = defaultdict(list)
    rows = []
    for program in programs:
        cells = {"row": str(program)}
        for peer in peers:
            measured = results[peer][program]
            cells[f"{peer} µs"] = f"{measured.kernel_us:.2f}"
            if measured.kernels > 1:
                cells[f"{peer} µs"] += f" ({measured.kernels:g})"
            if RIVALS[group] != "floor" and peer != "floor":
                cells[f"{peer} wall"] = f"{measured.wall_us:.1f}"
            if (peer, program) in first:
                cells[f"{peer} first, s"] = f"{first[peer, program] / 1e6:.3f}"
        verdicts = []
        for name, (ratio, limit) in _targets(program, results, first).items():
            if not math.isnan(ratio):
                ratios[name].append((ratio, limit))
                verdicts.append(f"{name} {ratio:.3f}{'' if ratio <= limit else ' MISSED'}")
        cells[f"hop ÷ {RIVALS[group]}"] = ", ".join(verdicts)
        rows.append(cells)

    lines = [f"## {group}", "", markdown_table(list(rows[0]), [[*r.values()] for r in rows]), ""]
    for name, pairs in ratios.items():
        held, worst = sum(ratio <= limit for ratio, limit in pairs), max(pairs)[0]
        mean = math.exp(sum(math.log(ratio) for ratio, _ in pairs) / len(pairs))
        lines.append(
            f"- The {name} target holds on {held} of the {len(pairs)} rows compared: "
            f"geometric mean {mean:.3f}, worst {worst:.3f}."
        )
    return [*lines, ""]


def failures(results: Results, first: FirstCalls) -> list[tuple[str, str]]:
    """Each with its peer."""
    found = [
        (peer, f"failed on {program}: {measured.error}")
        for peer, sheet in results.items()
        for program, measured in sheet.items()
        if measured.error
    ]
    untimed = [job for job, us in first.items() if math.isnan(us)]
    return found + [(peer, f"failed in its first call on {program}") for peer, program in untimed]


def summarize(programs: list[Program], results: Results, first: FirstCalls) -> str:
    lines = [
        "µs is the time of a call's kernels. If there are several, brackets count them.",
        "",
    ]
    for group in GROUPS:
        if chosen := [program for program in programs if program.table == group]:
            lines += _group(group, chosen, results, first)
    lines += [f"- {peer} {failure}" for peer, failure in failures(results, first)]
    return "\n".join(lines) + "\n"
