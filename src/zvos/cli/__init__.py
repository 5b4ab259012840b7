"""The zvos command."""
