"""Figures on the catalogue's pages."""

from django import template

register = template.Library()
MIB_PER_GIB = 1024


@register.filter
def gib(mib: int) -> str:
    """To two places at most. EC2's 0 means that it gave no figure."""
    return f"{mib / MIB_PER_GIB:,.2f}".rstrip("0").rstrip(".") if mib else "–"


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    return f"{seconds:.1f} s" if seconds < 60 else "{} min {} s".format(*divmod(round(seconds), 60))
