"""The third stage: the new nodes that could take the pods that are left."""
