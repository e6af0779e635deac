"""The teams that a user may share a cluster with."""

from collections.abc import Iterable, Sequence

from django.contrib.auth.models import Group

from planner.services.access import Caller
from planner.sizing.errors import BadInput
from planner.sizing.wording import named, quoted


def team_choices(before: Iterable[Group], caller: Caller) -> list[Group]:
    """Their own, and those that it is shared with already. Staff may choose any."""
    own = Group.objects.all() if caller.staff else Group.objects.filter(user=caller.user_id)
    return sorted({*own, *before}, key=lambda team: team.name.lower())


def teams_named(names: Sequence[str], before: Iterable[Group], caller: Caller) -> list[Group]:
    """A team that is not theirs is answered for as one that does not exist."""
    known = {team.name: team for team in team_choices(before, caller)}
    if unknown := [name for name in names if name not in known]:
        hint = f"Yours are {named([*map(quoted, known)])}." if known else "Teams come from sign-on, or from an admin."
        raise BadInput(f"You are in no team {quoted(unknown[0])}. {hint}", "teams", "unknown_team")
    return [known[name] for name in dict.fromkeys(names)]
