"""From a user's question to a sized pod, which is then scheduled like any other."""
