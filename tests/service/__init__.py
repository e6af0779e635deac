"""Tests of the service as a whole: every route, every page, the docs and the package."""
