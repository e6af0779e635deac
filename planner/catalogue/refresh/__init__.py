"""Fetching a region from AWS: starting runs, carrying them out, and storing what they find."""
