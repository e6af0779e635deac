"""From what jobs really used to what they should ask for."""
