"""Which of the measured releases a cluster's own stands for, and what they agree on for an idle cluster."""

from planner.sizing.slurm.request.job import RELEASES, Release


def releases_for(version: str | None) -> tuple[Release, ...]:
    """The measured release of that number, or those on either side of it. All of them for no number."""
    if version is None:
        return RELEASES
    before = [release for release in RELEASES if release <= version][-1:]
    after = [release for release in RELEASES if release >= version][:1]
    return tuple(dict.fromkeys(before + after))
