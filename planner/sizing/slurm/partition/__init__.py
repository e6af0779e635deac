"""The first stage: whether a partition takes a job, with its defaults and limits."""
