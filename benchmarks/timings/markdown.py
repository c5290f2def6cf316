"""The rows as the manual shows them."""

HEADER = (
    "| Feature | Peer | Input | Ours, ms | Peer, ms | Times faster | Ours, MB | Peer, MB |\n"
    "|---|---|---|--:|--:|--:|--:|--:|"
)
TIE = 0.9  # Two runs of one job can differ by this much.


def _figure(value):
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def _is_loss(row):
    return row.theirs is not None and round(row.times_faster, 2) < TIE


def _grouped(rows):
    """Return the rows by feature and then peer, each in the order of its first row."""
    features = {}
    for row in rows:
        features.setdefault(row.feature, {}).setdefault(row.peer, []).append(row)
    return [group for peers in features.values() for group in peers.values()]


def _line(row):
    cells = [row.feature, row.peer]
    cells += [row.size, _figure(1e3 * row.ours.seconds), "", "", f"{row.ours.megabytes:,.0f}", ""]
    if row.theirs:
        ratio = _figure(row.times_faster)
        cells[4:6] = _figure(1e3 * row.theirs.seconds), f"**{ratio}**" if _is_loss(row) else ratio
        cells[7] = f"{row.theirs.megabytes:,.0f}"
    return f"| {' | '.join(cells)} |"


def section(title, rows):
    lines = [_line(row) for group in _grouped(rows) for row in group]
    return "\n".join([f"| **{title}** |" + " |" * 7, *lines])


def losses(rows):
    """Return a list of the features that lose to a peer, the largest factor first."""
    lines = []
    for group in _grouped(sorted(filter(_is_loss, rows), key=lambda row: row.times_faster)):
        worst = group[0]
        extra = _figure(1e3 * (worst.ours.seconds - worst.theirs.seconds))
        others = f" Also at {'; '.join(row.size for row in group[1:])}." if group[1:] else ""
        text = f"{_figure(1 / worst.times_faster)} times as long as {worst.peer}, or {extra} ms more"
        lines.append((worst.times_faster, f"1. {worst.feature}, {worst.size}: {text}.{others}"))
    return "\n".join(line for _, line in sorted(lines)) or "None."
