"""A Deployment's pods carry their template's hash, by which their rules may tell one revision from the next."""

from dataclasses import replace

from planner.sizing.kubernetes.cluster.model import Pod, PodTerm

REVISION_LABEL = "pod-template-hash"
_NEXT = "the next revision"  # no real label has such a value


def next_revision(pod: Pod) -> Pod:
    """The same pod, as a rolling update starts it."""
    own = (pod.labels.get(REVISION_LABEL),)

    def revised(term: PodTerm) -> PodTerm:
        if term.selector is None:
            return term
        selector = (
            replace(r, values=(_NEXT,)) if (r.key, r.values) == (REVISION_LABEL, own) else r for r in term.selector
        )
        return replace(term, selector=tuple(selector))

    return replace(pod.with_terms(revised), labels={**pod.labels, REVISION_LABEL: _NEXT})
