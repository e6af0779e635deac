"""Lays a bar of the node picture out for SVG, which needs no inline style."""

from dataclasses import dataclass

from planner.sizing.picture import Bar, Segment

LEGEND = {
    "system": "System",
    "daemons": "Daemons",
    "running": "Running now",
    "job": "This job",
    "stranded": "Stranded",
    "free": "Free",
    "over": "Does not fit",
}
MAX_PIECES = 64  # more copies than this are drawn as one piece
LABEL_PERCENT_PER_CHARACTER = 2.1  # a label this wide still fits its piece on a phone
LEAST_PERCENT = 0.5  # so that a small share stays visible
MOST_OVER = 0.5  # of the node's own length: an absurd request must not squeeze the node out of sight


@dataclass(frozen=True)
class Piece:
    kind: str
    x: str
    width: str
    middle: str
    label: str
    title: str


@dataclass(frozen=True)
class DrawnBar:
    label: str
    total: str
    caption: str
    pieces: tuple[Piece, ...]


def _title(segment: Segment) -> str:
    copies = f"{segment.copies} × " if segment.copies > 1 else ""
    return f"{LEGEND[segment.kind]} {copies}{segment.text}"


def drawn(bar: Bar) -> DrawnBar:
    node = sum(s.amount * s.copies for s in bar.segments if s.kind != "over")
    sizes: list[tuple[Segment, float, str]] = []
    for segment in bar.segments:
        size = 100 * segment.amount / (node or segment.amount)
        if segment.kind == "over":
            size = min(size, 100 * MOST_OVER)
        if segment.copies > MAX_PIECES:
            sizes.append((segment, size * segment.copies, f"{segment.copies} × {segment.text}"))
        else:
            sizes += [(segment, max(size, LEAST_PERCENT), segment.text)] * segment.copies
    scale = 100 / (sum(size for _, size, _ in sizes) or 1)
    pieces, x = [], 0.0
    for segment, size, text in sizes:
        width = size * scale
        label = text if width >= (len(text) + 1) * LABEL_PERCENT_PER_CHARACTER else ""
        pieces.append(
            Piece(segment.kind, f"{x:.3f}%", f"{width:.3f}%", f"{x + width / 2:.3f}%", label, _title(segment))
        )
        x += width
    return DrawnBar(bar.label, bar.total, " · ".join(map(_title, bar.segments)), tuple(pieces))
