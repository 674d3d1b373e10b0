"""The Markdown table of each peer beside fedstream, and the notes under it."""

from peers_harness.supervisor import Figure

COLUMNS = ["Measure", "Workload", "Updates", "Subject", "Seconds", "CPU seconds", "Peak MB"]
# A round, secure or not, is judged by the clock on the wall, and a fold by its CPU time.
JUDGED_BY = {"round": "seconds", "fold": "cpuSeconds", "secure": "seconds"}


def line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def subject(figure: Figure) -> str:
    return " ".join(figure[key] for key in ("subject", "label") if key in figure)


def row(figure: Figure, ratio: str) -> str:
    times = [
        "{median:.3g} ({min:.3g} to {max:.3g})".format(**figure[key])
        for key in ("seconds", "cpuSeconds")
    ]
    what = [figure["measure"], figure["workload"], f"{figure['clients']:,}", subject(figure)]
    return line([*what, *times, f"{figure['peakMegabytes']:,.0f}", ratio])


def ratio(peer: Figure, ours: Figure) -> float:
    """How many times as fast as the peer fedstream is."""
    key = JUDGED_BY[peer["measure"]]
    return float(peer[key]["median"] / ours[key]["median"])


def notes(peer: Figure) -> list[str]:
    facts = []
    if peer["clients"] < peer["clientsAsked"]:
        facts.append(
            f"did not finish {peer['clientsAsked']:,} updates in {peer['limitSeconds']:g} s,"
            f" so both ran {peer['clients']:,}"
        )
    if peer["runs"] == 1:
        facts.append("one timed run")
    if "note" in peer:
        facts.append(peer["note"])
    if "senders" in peer:
        facts.append(f"{peer['senders']} client processes sent all the updates")
    elif peer["measure"] == "fold":
        facts.append(f"`{peer['variant']}` was the faster API")
    facts.append(f"floats within {peer['floatError']:.0e} of NumPy's mean")
    if not peer["integersRight"]:
        facts.append("its integer tensors were wrong")
    return facts


def markdown(pairs: list[tuple[Figure, Figure]]) -> str:
    """Each pair is a peer's figure and fedstream's at the same size."""
    header = [*COLUMNS, "fedstream is faster by"]
    rows, footnotes = [line(header), line(["---"] * len(header))], []
    for peer, ours in pairs:
        if (our_row := row(ours, "")) not in rows:
            rows.append(our_row)
        against = " in int8, against float32" if ours["measure"] == "compression" else ""
        rows.append(row(peer, f"{ratio(peer, ours):.2f} times{against}"))
        where = f"{subject(peer)}, {peer['measure']}, {peer['workload']}"
        if not against:
            footnotes.append(f"- {where}: {'; '.join(notes(peer))}.")
    legend = (
        "Times are the median and range of warm runs. A round's ratio is of seconds, and a fold's"
        " of CPU seconds. A peer's CPU time and memory are sums over its server and clients."
    )
    return "\n".join([*rows, "", legend, "", *footnotes])
