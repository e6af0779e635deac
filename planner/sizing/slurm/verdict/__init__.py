"""From what the stages did to how a job stands at each gate, and what would mend it."""
