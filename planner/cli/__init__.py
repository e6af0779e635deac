"""The nodefit command."""
