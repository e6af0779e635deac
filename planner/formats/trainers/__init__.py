"""Trainers' commands and configs, read as one description and written back."""
