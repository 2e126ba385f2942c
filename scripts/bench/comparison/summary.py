"""The results as Markdown."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

from . import verdict
from .cases import Case, read_table, tables_of
from .results import Results
from .roster import PEERS

SMALL_BYTES, LARGE_BYTES = 1e6, 200e6
TINY_BYTES, PAST_CPU_CACHES_BYTES = 10e3, 50e6
BEST = "best peer"
MOST_FAILURES_LISTED, WORST_ROWS_LISTED = 20, 10


def ratio_to_floor(results: Results, peer: str, case: Case) -> float | None:
    """`peer` may be BEST."""
    if peer == BEST:
        time = best[0] if (best := verdict.best_rival(results, case)) else None
    else:
        time = verdict.kernel_us(results, peer, case)
    floor = verdict.kernel_us(results, "floor", case)
    return time / floor if time and floor else None


def ratio_to_hop(results: Results, peer: str, case: Case) -> float | None:
    theirs, ours = (verdict.kernel_us(results, name, case) for name in (peer, "hop"))
    return theirs / ours if theirs and ours else None


def summarize(results: Results) -> str:
    cases = verdict.covered(results)
    sections = _cpu_overview(results, cases)
    for table in tables_of(cases):
        rows = [case for case in cases if case.table == table]
        sections.append(f"## {table}: {len(rows)} of {len(read_table(table))} rows")
        sections += _ratios(results, rows) + _furthest_from_floor(results, rows)
        sections += _host_cost(results, rows) + _notes(results, rows)
    return "\n\n".join(sections + _losses(results) + _failures(results)) + "\n"


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header))]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def _means(
    groups: dict[str, list[Case]], peers: list[str], figure: Callable[[str, Case], float | None]
) -> str:
    """A mean over only some of a group's rows is marked, since it compares with no other."""

    def cell(peer: str, cases: list[Case]) -> str:
        figures = [value for case in cases if (value := figure(peer, case))]
        if not figures:
            return "-"
        count = f" ({len(figures)} rows)" if len(figures) < len(cases) else ""
        return f"{geometric_mean(figures):.2f}{count}"

    return markdown_table(
        ["group", "rows", *peers],
        [
            [name, str(len(cases)), *(cell(peer, cases) for peer in peers)]
            for name, cases in groups.items()
            if cases
        ],
    )


def _others(results: Results, table: str) -> list[str]:
    return [
        peer
        for peer, entry in PEERS.items()
        if peer in results and peer not in ("floor", "hop") and entry.runs(table)
    ]


def _by_category(cases: list[Case]) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        if case.category:
            groups.setdefault(case.category, []).append(case)
    return groups


def _cpu_overview(results: Results, cases: list[Case]) -> list[str]:
    """Forward and backward rows stay apart: eager PyTorch's backward pays for its autograd."""
    if not (threads := max((m.threads for m in results.get("hop", {}).values()), default=0)):
        return []

    groups = {
        "all": cases,
        "forward": [case for case in cases if case.is_forward],
        "backward": [case for case in cases if not case.is_forward],
        "forward, under 10 kB": [c for c in cases if c.is_forward and c.bytes_moved < TINY_BYTES],
    }
    large = {"over 50 MB": [case for case in cases if case.bytes_moved > PAST_CPU_CACHES_BYTES]}
    peers = _others(results, cases[0].table)
    return [
        f"## On the CPU, with {threads} threads",
        "Each peer's time over hop's, geometric mean:",
        _means(groups | large | _by_category(cases), peers, partial(ratio_to_hop, results)),
        "Time over the streaming floor, geometric mean:",
        _means(large, [*peers, "hop"], lambda peer, case: ratio_to_floor(results, peer, case)),
    ]


def _ratios(results: Results, cases: list[Case]) -> list[str]:
    groups = {"all": cases, "over 200 MB": [c for c in cases if c.bytes_moved > LARGE_BYTES]}
    groups |= _by_category(cases)
    for case in cases:
        name = case.distribution if case.table == "embedding" else case.group
        groups.setdefault(name, []).append(case)
    others = _others(results, cases[0].table)
    if "floor" not in results and "hop" in results and others:
        means = _means(groups, others, partial(ratio_to_hop, results))
        return ["Kernel time over hop's, geometric mean:", means]
    peers = [*others, BEST, "hop"] if others else ["hop"]
    return [
        "Kernel time over the streaming floor, geometric mean:",
        _means(groups, peers, lambda peer, case: ratio_to_floor(results, peer, case)),
    ]


def _furthest_from_floor(results: Results, cases: list[Case]) -> list[str]:
    ratios = {case: ratio for case in cases if (ratio := ratio_to_floor(results, "hop", case))}
    rows = [
        [str(case), f"{results['hop'][case].kernel_us:.2f}", f"{ratios[case]:.2f}"]
        for case in sorted(ratios, key=ratios.__getitem__, reverse=True)[:WORST_ROWS_LISTED]
    ]
    table = markdown_table(["row", "hop, µs", "over the floor"], rows)
    return ["The rows on which hop is furthest from the floor:", table] if rows else []


def _host_cost(results: Results, cases: list[Case]) -> list[str]:
    def wall_us(peer: str, case: Case) -> float | None:
        return results[peer][case].wall_us if verdict.kernel_us(results, peer, case) else None

    if not (small := [case for case in cases if case.bytes_moved < SMALL_BYTES]):
        return []
    groups = {
        "all": small,
        "forward": [case for case in small if case.is_forward],
        "backward": [case for case in small if not case.is_forward],
    }
    return [
        "Wall time of a call on the rows under 1 MB, in µs, geometric mean:",
        _means(groups, [*_others(results, cases[0].table), "hop"], wall_us),
    ]


def _notes(results: Results, cases: list[Case]) -> list[str]:
    notes = []
    for peer in PEERS:
        measured = [results[peer][case] for case in cases if case in results.get(peer, {})]
        if count := sum(m.sums_in_16_bits for m in measured):
            notes.append(f"- {peer} loses precision, as by summing in 16 bits, on {count} rows.")
        if count := sum(m.rounds == 1 for m in measured):
            notes.append(f"- {peer} is so slow on {count} rows that one call was timed.")
    return ["\n".join(notes)] if notes else []


def _losses(results: Results) -> list[str]:
    cases, losses = verdict.covered(results), verdict.losses(results)
    judged = sum(
        bool(verdict.kernel_us(results, "hop", case) and verdict.best_rival(results, case))
        for case in cases
    )
    heading = f"## Rows that lose: {len(losses)} of {judged} compared with a peer"
    rows = [
        [
            str(loss.case),
            f"{loss.hop_us:.2f}",
            f"{loss.again_us:.2f}" if loss.again_us else "-",
            f"{loss.rival_us:.2f} {loss.rival}",
            f"{loss.hop_us / loss.rival_us:.2f}",
        ]
        for loss in losses
    ]
    header = ["row", "hop, µs", "again", BEST, "ratio"]
    return [heading, markdown_table(header, rows)] if rows else [heading]


def _failures(results: Results) -> list[str]:
    failures = sorted(verdict.failures(results), key=lambda failure: failure[2] == "missing")
    ours, theirs = "Rows on which hop failed", "Rows on which a peer failed, left out of its means"
    lines: dict[str, list[str]] = {ours: [], theirs: []}
    for peer, case, error in failures:
        lines[ours if peer in verdict.OWN_RUNS else theirs].append(f"- {peer}, {case}: {error}")
    return [
        f"## {heading}: {len(listed)}\n\n" + "\n".join(listed[:MOST_FAILURES_LISTED])
        for heading, listed in lines.items()
        if listed
    ]
