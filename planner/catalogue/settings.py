"""Settings of the catalogue and its refreshes; planner.settings imports them all."""
