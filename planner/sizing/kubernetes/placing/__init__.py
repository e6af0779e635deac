"""The second stage: which of a cluster's current nodes take the admitted pods."""
