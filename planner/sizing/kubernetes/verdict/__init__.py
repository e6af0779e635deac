"""From what the stages did to how a workload stands at each gate."""
