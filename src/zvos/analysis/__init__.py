"""Attention maps, figures and reports."""
