"""Refiners that improve any network's masks."""
