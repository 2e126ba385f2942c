"""Decides which rows failed, and on which ones hop loses."""

from dataclasses import dataclass

from .cases import Case
from .results import MISSING, SECOND_RUN, Results
from .roster import PEERS, rivals

# A loss is beyond both of these.
LOSS_RATIO, LOSS_US = 1.05, 0.15
OWN_RUNS = ("hop", SECOND_RUN)


@dataclass(frozen=True)
class Loss:
    """`again_us` is hop's second run, if it has had one."""

    case: Case
    hop_us: float
    again_us: float | None
    rival: str
    rival_us: float


def covered(results: Results) -> list[Case]:
    """The rows that hop was asked to run or, without hop, any peer."""
    sheets = [results["hop"]] if "hop" in results else list(results.values())
    return sorted({case for sheet in sheets for case in sheet}, key=lambda c: (c.table, c.row))


def kernel_us(results: Results, peer: str, case: Case) -> float | None:
    measurement = results.get(peer, {}).get(case, MISSING)
    return None if measurement.error else measurement.kernel_us


def best_rival(results: Results, case: Case) -> tuple[float, str] | None:
    times = ((kernel_us(results, peer, case), peer) for peer in rivals(case))
    return min(((time, peer) for time, peer in times if time is not None), default=None)


def failures(results: Results) -> list[tuple[str, Case, str]]:
    """Each row that a peer in `results` lacks or got wrong, with the peer and the reason."""
    found = [
        (peer, case, results[peer].get(case, MISSING).error)
        for case in covered(results)
        for peer, entry in PEERS.items()
        if peer in results and entry.covers(case)
    ]
    found += [(SECOND_RUN, case, m.error) for case, m in results.get(SECOND_RUN, {}).items()]
    return [(peer, case, error) for peer, case, error in found if error]


def hop_failed(results: Results) -> bool:
    """Another peer's failure only leaves its row out of that peer's means."""
    return any(peer in OWN_RUNS for peer, _, _ in failures(results))


def losses(results: Results) -> list[Loss]:
    """The rows on which hop is behind in each run that it has had, worst first."""
    found = []
    for case in covered(results):
        first, again = kernel_us(results, "hop", case), kernel_us(results, SECOND_RUN, case)
        if first is not None and (best := best_rival(results, case)):
            rival_us, rival = best
            if min(first, again or first) > max(rival_us * LOSS_RATIO, rival_us + LOSS_US):
                found.append(Loss(case, first, again, rival, rival_us))
    return sorted(found, key=lambda loss: loss.rival_us / loss.hop_us)
