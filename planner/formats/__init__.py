"""Users' text to sizing types and back."""
